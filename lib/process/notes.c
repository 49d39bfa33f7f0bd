#include "process/notes.h"

#include "base/repeats.h"

#define COUNTS "%" G_GINT64_FORMAT " done, %" G_GINT64_FORMAT " to retry, %" G_GINT64_FORMAT " dead"

/* In the stack traces of most languages, the last line is the most useful. */
static const char *last_line(const char *error)
{
    const char *newline = strrchr(error, '\n');

    return newline && newline[1] ? newline + 1 : error;
}

static void note_dead_letter(const struct item *item)
{
    const struct message *message = item_message(item);
    g_autofree char *advice = NULL;

    if (item->outcome.holds_key)
        advice =
            g_strdup_printf("; it blocks its key '%.200s', whose later messages wait until you "
                            "run inbox-dlq retry, inbox-dlq purge or inbox-ctl cancel on it",
                            message->key);
    repeats_about(item_subject(item), LOG_LEVEL_WARNING, "dead_lettered",
                  "%s is a dead letter (%s): %.200s%s", message->id, item->outcome.reason,
                  last_line(item->outcome.error), advice ? advice : "");
}

static void note_retry(const struct item *item)
{
    g_autofree char *delay = duration_format(item->outcome.delay_ms);

    repeats_about(item_subject(item), LOG_LEVEL_WARNING, "retry_scheduled",
                  "%s failed, and is retried in %s: %.200s", item_message(item)->id, delay,
                  last_line(item->outcome.error));
}

static void note_retry_at_once(const struct item *item)
{
    struct log_subject subject = item_subject(item);

    subject.attempt--; /* the attempt that failed */
    repeats_about(subject, LOG_LEVEL_INFO, "retry_at_once",
                  "%s failed, and runs again at once: %.200s", subject.id,
                  last_line(item->outcome.error));
}

static void note_hold(const struct item *item)
{
    const struct message *message = item_message(item);
    const struct outcome *outcome = &item->outcome;
    g_autofree char *time = duration_format(outcome->hold_ms);
    g_autofree char *whom = NULL;

    if (outcome->hold != HOLD_TENANT)
        whom = g_strconcat("the ", hold_scope_name(outcome->hold), NULL);
    else if (*outcome->tenant)
        whom = g_strconcat("the tenant ", outcome->tenant, NULL);
    repeats_about(
        item_subject(item), LOG_LEVEL_WARNING, "held", "%s put %s on hold for %s%s: %.200s",
        message->id, whom ? whom : "the messages with no tenant", time,
        outcome->most_hold_ms > outcome->hold_ms ? " or more" : "", last_line(outcome->error));
}

static void note_expiry(const struct item *item)
{
    repeats_about(item_subject(item), LOG_LEVEL_INFO, "expired", "%s has expired, and is removed",
                  item_message(item)->id);
}

void note_outcome(const struct item *item)
{
    if (item->outcome.step == OUTCOME_EXPIRED)
        note_expiry(item);
    if (!item->outcome.error)
        return;
    if (item->outcome.hold)
        note_hold(item);
    if (item->outcome.step == OUTCOME_DEAD)
        note_dead_letter(item);
    else if (item->outcome.step == OUTCOME_RETRY)
        note_retry(item);
    else if (item->outcome.step == OUTCOME_AGAIN)
        note_retry_at_once(item);
}

void note_postponement(const struct postponement *postponement)
{
    g_autofree char *delay = duration_format(postponement->delay_ms);

    repeats_warn("suspects_postponed",
                 "nothing is succeeding, so %d messages that failed together wait %s; the failure "
                 "does not count against them",
                 (int)postponement->count, delay);
}

void note_progress(const struct judge *judge)
{
    log_progress(COUNTS, judge->successes, judge->retries, judge->dead_letters);
}

void note_summary(const struct judge *judge)
{
    repeats_flush();
    log_info("finished", COUNTS, judge->successes, judge->retries, judge->dead_letters);
}
