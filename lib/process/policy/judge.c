#include "process/policy/judge.h"

#include "process/work/permits.h"
#include "process/work/runs.h"
#include "process/work/sends.h"

#define LONGEST_HOLD_MS 3600000

/* A hold that names no time backs off only this far, so that an outage's end is soon noticed. */
#define LONGEST_HOLD_BACKOFF_MS 60000

/*
 * See is_stubborn(). After fewer attempts than this, the messages that were refused along with a
 * message may not have been tried again yet.
 */
#define LEAST_STUBBORN_ATTEMPTS 4

static void decide(struct judge *judge, struct item *item, enum outcome_step step)
{
    const struct leased *leased = item->leased;
    struct outcome *outcome = &item->outcome;

    if (step != OUTCOME_DONE) {
        g_clear_pointer(&item->sends, sends_free);
        g_clear_pointer(&outcome->result, g_free);
    }
    permit_note_outcome(item);
    run_note_attempt(item, step == OUTCOME_DONE);
    outcome->step = step;
    outcome->sends = item->sends ? item->sends->arrivals : NULL;
    outcome->attempt = leased->message.attempt;
    outcome->failures = leased->failures;
    item_push(&judge->decided, item);
}

int64_t judge_delay_ms(struct judge *judge, int64_t failures)
{
    double chance = retry_draw(&judge->draws, judge->rand, judge->turn->now_ms);

    return retry_delay_ms(&judge->options->retry, failures, chance);
}

void judge_done(struct judge *judge, struct item *item)
{
    decide(judge, item, OUTCOME_DONE);
    judge->successes++;
    if (item->leased->holds_in_vain)
        judge->recovered_ms = judge->turn->now_ms;
}

static void keep_error(struct item *item, const char *error)
{
    item->outcome.error = verdict_error_text(span_of(error));
}

static void make_dead_letter(struct judge *judge, struct item *item, const char *reason,
                             const char *error, bool holds_key)
{
    decide(judge, item, OUTCOME_DEAD);
    keep_error(item, error);
    item->outcome.reason = reason;
    item->outcome.holds_key = holds_key && item->outcome.keyed;
    judge->dead_letters++;
}

void judge_dead(struct judge *judge, struct item *item, const char *reason, const char *error)
{
    make_dead_letter(judge, item, reason, error, !judge->options->no_hold_key);
}

void judge_unknown_type(struct judge *judge, struct item *item, const char *error)
{
    make_dead_letter(judge, item, "unknown_type", error, judge->options->hold_key);
}

static void retry_at_once(struct judge *judge, struct item *item, const char *error)
{
    struct group *group = group_new(WINDOW_FORCED);

    keep_error(item, error);
    item->immediate++;
    g_ptr_array_add(group->items, item);
    judge_again(judge, group);
}

static void schedule_retry(struct judge *judge, struct outcome *outcome, int64_t after_ms)
{
    outcome->failures++;
    outcome->delay_ms = after_ms >= 0 ? after_ms : judge_delay_ms(judge, outcome->failures);
    judge->retries++;
}

static void retry_later(struct judge *judge, struct item *item, const char *error, int64_t after_ms)
{
    decide(judge, item, OUTCOME_RETRY);
    keep_error(item, error);
    schedule_retry(judge, &item->outcome, after_ms);
}

static void count_failure(struct judge *judge, struct item *item, const char *reason,
                          const char *error, int64_t after_ms)
{
    const struct retry_policy *policy = &judge->options->retry;
    bool must_wait = after_ms > 0 || item->outcome.hold || !judge->turn->may_start;

    switch (retry_decide(policy, item->leased->failures, item->immediate, must_wait)) {
    case RETRY_AT_ONCE:
        retry_at_once(judge, item, error);
        break;
    case RETRY_LATER:
        retry_later(judge, item, error, after_ms);
        break;
    case RETRY_NEVER:
        judge_dead(judge, item, reason, error);
        break;
    }
}

void judge_failed(struct judge *judge, struct item *item, const char *reason, const char *error)
{
    count_failure(judge, item, reason, error, -1);
}

static void snooze(struct judge *judge, struct item *item, const char *error, int64_t after_ms)
{
    decide(judge, item, OUTCOME_SNOOZE);
    if (error)
        keep_error(item, error);
    item->outcome.delay_ms = after_ms >= 0 ? after_ms : judge->options->retry.delay_ms;
}

static void ask_for_hold(struct judge *judge, struct item *item, const struct verdict *verdict)
{
    const struct retry_policy *policy = &judge->options->retry;
    struct outcome *outcome = &item->outcome;
    bool backs_off = verdict->after_ms < 0 && policy->backoff == BACKOFF_EXPONENTIAL;

    outcome->hold = verdict->hold;
    outcome->tenant = item_tenant(item);
    outcome->hold_ms =
        MIN(verdict->after_ms < 0 ? policy->delay_ms : verdict->after_ms, LONGEST_HOLD_MS);
    outcome->most_hold_ms =
        MAX(outcome->hold_ms, backs_off ? MIN(policy->max_delay_ms, LONGEST_HOLD_BACKOFF_MS) : 0);
}

/*
 * Whether a message that asks for a hold is itself the trouble, because others have succeeded since
 * it last asked. Over HTTP that is not proof enough: a web application that limits its rate accepts
 * some requests between its refusals. But such an application also accepts messages that it refused
 * before, which `recovered_ms` shows.
 */
static bool is_stubborn(const struct judge *judge, const struct item *item)
{
    bool others_recover =
        judge->recovered_ms && judge->turn->now_ms - judge->recovered_ms < 2 * LONGEST_HOLD_MS;

    return item->leased->holds_in_vain &&
           (!judge->options->to_http ||
            (item_message(item)->attempt >= LEAST_STUBBORN_ATTEMPTS && !others_recover));
}

bool judge_verdict(struct judge *judge, struct item *item, const struct verdict *verdict)
{
    const char *error = verdict->error;

    if (verdict->hold) {
        ask_for_hold(judge, item, verdict);
        error = error ? error : "the handler asked for a hold";
    }
    if (verdict->outcome == VERDICT_RETRY || (verdict->hold && is_stubborn(judge, item))) {
        count_failure(judge, item, "attempts", error ? error : "the handler asked for a retry",
                      verdict->after_ms);
    } else if (verdict->outcome == VERDICT_DEAD) {
        judge_dead(judge, item, "rejected", error ? error : "the handler rejected it");
    } else if (verdict->outcome == VERDICT_SNOOZE) {
        snooze(judge, item, error, verdict->after_ms);
    } else if (item->sends && item->sends->fault) {
        g_autofree char *fault = g_steal_pointer(&item->sends->fault);

        judge_failed(judge, item, "attempts", fault);
    } else {
        return true;
    }
    return false;
}

static void give_back(struct judge *judge, struct item *item, enum outcome_step step)
{
    decide(judge, item, step);
    if (!item->started_us)
        item->outcome.attempt--;
}

void judge_release(struct judge *judge, struct item *item)
{
    item->outcome.suspicion = item->leased->suspicion;
    item->outcome.cohort = item->leased->cohort;
    give_back(judge, item, OUTCOME_RELEASE);
}

void judge_retract(struct judge *judge, struct item *item)
{
    struct outcome *outcome = &item->outcome;

    judge->successes -= outcome->step == OUTCOME_DONE;
    judge->dead_letters -= outcome->step == OUTCOME_DEAD;
    judge->retries -= outcome->step == OUTCOME_RETRY &&
                      (outcome->failures > item->leased->failures || outcome->suspicion > 0);
    g_free(outcome->error);
    g_free(outcome->result);
    *outcome = (struct outcome){outcome->seq, outcome->serial, OUTCOME_RELEASE, .keyed = true,
                                .attempt = item_message(item)->attempt - 1};
    item->started_us = 0;
}

void judge_defer(struct judge *judge, struct item *item, int64_t cohort)
{
    if (item->immediate) {
        give_back(judge, item, OUTCOME_RETRY);
        schedule_retry(judge, &item->outcome, -1);
        return;
    }
    judge_release(judge, item);
    if (cohort)
        item->outcome.cohort = cohort;
}

/*
 * Only the database's clock can expire a message. One that expired after it was leased is therefore
 * just given back.
 */
void judge_expired(struct judge *judge, struct item *item)
{
    if (item_message(item)->expires_at_us <= item->siblings->lease->asked_us)
        give_back(judge, item, OUTCOME_EXPIRED);
    else
        judge_release(judge, item);
}

void judge_postpone(struct judge *judge, struct item *item, int64_t delay_ms, int32_t suspicion,
                    int64_t cohort)
{
    item->outcome.delay_ms = delay_ms;
    item->outcome.suspicion = suspicion;
    item->outcome.cohort = cohort;
    judge->retries += suspicion > 0;
    give_back(judge, item, OUTCOME_RETRY);
}

void judge_set_aside(struct judge *judge, struct item *item, int64_t delay_ms, const char *error)
{
    keep_error(item, error);
    item->outcome.delay_ms = delay_ms;
    give_back(judge, item, OUTCOME_SNOOZE);
}

/* The new attempt is recorded before it starts, so that `attempt` never falls after a crash. */
void judge_again(struct judge *judge, struct group *group)
{
    group->unrecorded = group->items->len;
    for (guint i = 0; i < group->items->len; i++) {
        struct item *item = group->items->pdata[i];

        item_message(item)->attempt++;
        item->rerun = group;
        decide(judge, item, OUTCOME_AGAIN);
    }
}
