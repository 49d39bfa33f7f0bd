#include "wait/wait.h"

#include "base/log.h"
#include "store/endings.h"
#include "store/listen.h"
#include "wait/feed.h"
#include "wait/lookout.h"

#include <poll.h>

/* What is under way at the timeout gets this long to finish: a statement, or a search. */
#define GRACE_MS 2000

#define UNFINISHED_STATES (FILTER_STATE(LISTING_DONE) - 1)

struct wait_state {
    struct waiting *waiting;
    struct roster roster;
    struct feed *feed;
    struct lookout lookout;
    int64_t deadline_ms;
    bool has_looked_last; /* this turn began after the timeout, with selecting finished */
    int failures;         /* in a row */
    GError *outage;       /* the latest failure */
};

static bool is_complete(const struct wait_state *state)
{
    return state->feed->state == FEED_SPENT && !state->roster.pending.size;
}

/* Whether the feed is still putting messages on the roster. */
static bool is_selecting(const struct wait_state *state)
{
    const struct feed *feed = state->feed;

    return feed->state == FEED_BUSY || (state->waiting->timeout_ms == 0 && feed->fd >= 0);
}

static bool is_out_of_time(const struct wait_state *state)
{
    if (clock_ms() < state->deadline_ms)
        return false;
    if (state->outage || (state->has_looked_last && !is_selecting(state)))
        return true;
    return state->waiting->timeout_ms > 0 && clock_ms() - GRACE_MS >= state->deadline_ms;
}

static bool take_turn(struct wait_state *state, GError **error)
{
    struct feed *feed = state->feed;
    int64_t left_ms = state->deadline_ms - clock_ms();

    if (state->waiting->timeout_ms > 0)
        store_set_deadline(state->roster.store,
                           CLAMP(left_ms, GRACE_MS, STORE_DEFAULT_DEADLINE_MS));
    feed->is_hurried = left_ms <= 0;
    state->has_looked_last = feed->is_hurried && !is_selecting(state);
    if ((state->has_looked_last || clock_ms() >= lookout_due_ms(&state->lookout)) &&
        !lookout_look(&state->lookout, feed->state != FEED_BUSY && !state->has_looked_last, error))
        return false;
    /* The feed steps last, since a message that has just ended may have sent more. */
    return state->roster.is_refused || feed->step(feed, error);
}

static void note_outage(struct wait_state *state, GError *cause)
{
    if (cause && state->failures == 0)
        log_warn("database_unavailable", "%s; trying again", cause->message);
    else if (!cause && state->failures)
        log_info("database_back", "the database is reachable again");
    state->failures = cause ? state->failures + 1 : 0;
    g_clear_error(&state->outage);
    state->outage = cause;
}

static int64_t next_turn_ms(struct wait_state *state)
{
    const struct feed *feed = state->feed;
    int64_t now_ms = clock_ms();
    int64_t due_ms = lookout_due_ms(&state->lookout);

    if (state->outage)
        return MIN(now_ms + MIN(reconnect_delay_ms(state->failures), 1000), state->deadline_ms);
    if (feed->state == FEED_BUSY)
        return now_ms;
    if (feed->step_at_ms)
        due_ms = MIN(due_ms, feed->step_at_ms);
    return state->waiting->timeout_ms == 0 && feed->fd >= 0 ? due_ms
                                                            : MIN(due_ms, state->deadline_ms);
}

/*
 * Sleep until the next turn is due, or input or a notification comes. False if the wait must stop.
 */
static bool sleep_until_news(struct wait_state *state)
{
    const struct waiting *waiting = state->waiting;
    int64_t until_ms = next_turn_ms(state);
    struct pollfd fds[] = {
        {.fd = waiting->stop_fd ? *waiting->stop_fd : -1, .events = POLLIN},
        {.fd = store_interrupt_fd(waiting->store), .events = POLLIN},
        {.fd = store_listening_fd(waiting->store), .events = POLLIN},
        {.fd = state->outage ? -1 : state->feed->fd, .events = POLLIN},
    };

    poll(fds, G_N_ELEMENTS(fds), (int)CLAMP(until_ms - clock_ms(), 0, G_MAXINT));
    return !fds[0].revents && !fds[1].revents;
}

static bool run(struct wait_state *state, GError **error)
{
    struct waiting *waiting = state->waiting;
    const struct wait_counts *counts = &state->roster.counts;

    waiting->end = WAIT_STOPPED;
    do {
        g_autoptr(GError) cause = NULL;

        if (!take_turn(state, &cause) && !error_is(cause, INBOX_ERROR_UNAVAILABLE))
            return error_pass(error, &cause);
        note_outage(state, g_steal_pointer(&cause));
        if (state->roster.is_refused)
            return true;
        if (!state->outage && is_complete(state))
            waiting->end = !counts->selected                  ? WAIT_NOTHING
                           : counts->done == counts->selected ? WAIT_ALL_DONE
                                                              : WAIT_NOT_DONE;
        else if (is_out_of_time(state))
            waiting->end = WAIT_TIMED_OUT;
    } while (waiting->end == WAIT_STOPPED && sleep_until_news(state));
    return true;
}

static void explain_failures(const struct roster *roster, GString *note)
{
    const struct wait_counts *counts = &roster->counts;

    if (counts->failed)
        g_string_append_printf(note,
                               "%s%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " not done: %s%s",
                               note->len ? "; " : "", counts->failed, counts->selected,
                               roster->first_failed, counts->failed > 1 ? ", among others" : "");
    if (counts->missing)
        g_string_append_printf(note,
                               "%s%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                               " not in the database (%s%s): never stored, or deleted by a prune "
                               "or a drop before the outcome could be read",
                               note->len ? "; " : "", counts->missing, counts->selected,
                               roster->first_missing, counts->missing > 1 ? ", among others" : "");
}

static void explain_timeout(const struct wait_state *state, GString *note)
{
    const struct wait_counts *counts = &state->roster.counts;

    g_string_append_printf(note,
                           "timed out with %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " unfinished",
                           counts->unfinished, counts->selected);
    if (state->outage) {
        g_string_append_printf(note, ", as far as is known: %s", state->outage->message);
        return;
    }
    roster_describe(&state->roster, note);
    if (state->feed->fd >= 0)
        g_string_append(note, "; stdin is still open");
    else if (state->feed->state != FEED_SPENT)
        g_string_append(note, "; not all messages have been found yet");
}

static char *explain(const struct wait_state *state)
{
    const struct waiting *waiting = state->waiting;
    GString *note = g_string_new(NULL);

    if (waiting->end == WAIT_NOTHING)
        g_string_append(note, waiting->from_stdin ? "nothing to wait for: stdin selects no message"
                                                  : "nothing to wait for: no message matches");
    else if (waiting->end == WAIT_TIMED_OUT)
        explain_timeout(state, note);
    else if (waiting->end == WAIT_STOPPED)
        g_string_append(note, "the wait was stopped");
    explain_failures(&state->roster, note);
    return g_string_free(note, note->len == 0);
}

static void sum_up(const struct wait_state *state)
{
    const struct roster *roster = &state->roster;

    if (roster->pruned)
        log_warn("result_pruned",
                 "pruning had already deleted the payload and result of %" G_GINT64_FORMAT
                 " of the done messages",
                 roster->pruned);
    log_info("waited",
             "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " done; database checks: %" G_GINT64_FORMAT
             ", after a notification: %" G_GINT64_FORMAT,
             roster->counts.done, roster->counts.selected, state->lookout.looks,
             state->lookout.wakings);
}

bool wait_prepare_filter(struct filter *filter, bool unfinished, GError **error)
{
    if (unfinished && filter->correlation_ids)
        return error_set(error, INBOX_ERROR_USAGE,
                         "--unfinished cannot be used with --correlation-id, since it would miss "
                         "messages that end quickly; to leave out older messages, use --since");
    return filter_prepare(filter, unfinished ? UNFINISHED_STATES : FILTER_ANY_STATE, error);
}

bool wait_run(struct waiting *waiting, GError **error)
{
    struct wait_state state = {
        .waiting = waiting,
        .roster = {.store = waiting->store, .sink = waiting->sink, .data = waiting->data},
        .lookout.roster = &state.roster,
        .deadline_ms = waiting->timeout_ms < 0 ? G_MAXINT64 : clock_ms() + waiting->timeout_ms,
    };
    bool ran;

    state.feed =
        waiting->from_stdin
            ? feed_from_stdin(&state.roster, waiting->filter, waiting->inbox)
            : feed_by_filter(&state.roster, waiting->filter, waiting->inbox, waiting->seqs);
    ran = store_connect(waiting->store, error) && run(&state, error);
    store_unwatch_endings(waiting->store);
    if (ran) {
        waiting->note = explain(&state);
        sum_up(&state);
    }
    store_set_deadline(waiting->store, STORE_DEFAULT_DEADLINE_MS);
    waiting->counts = state.roster.counts;
    state.feed->free(state.feed);
    roster_clear(&state.roster);
    g_clear_error(&state.outage);
    return ran;
}

void waiting_clear(struct waiting *waiting)
{
    g_clear_pointer(&waiting->note, g_free);
}
