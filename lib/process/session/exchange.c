#include "process/session/exchange.h"

#include "base/repeats.h"
#include "process/work/item.h"

#define DEADLINE_MS 10000
#define APART_DEADLINE_MS 2000

/*
 * For this long after a lease that found just one message, the worker may use a *handover*: one
 * transaction that records a message as done and leases the next of its key.
 */
#define HANDOVER_MS 100

/* The deadline grows by a second for this many sends, or bytes of sends and results. */
#define SENDS_A_SECOND 2000
#define SEND_BYTES_A_SECOND (2 * MIB)

static int64_t extra_time_ms(struct outcome *const *outcomes, size_t count)
{
    int64_t sends = 0;
    int64_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        const GArray *arrivals = outcomes[i]->sends;

        bytes += outcomes[i]->result ? (int64_t)strlen(outcomes[i]->result) : 0;
        for (guint j = 0; arrivals && j < arrivals->len; j++, sends++)
            bytes += (int64_t)message_weight(&g_array_index(arrivals, struct arrival, j).message);
    }
    return 1000 * (sends / SENDS_A_SECOND + bytes / SEND_BYTES_A_SECOND);
}

static bool record(struct exchange *exchange, struct outcome *const *outcomes, size_t count,
                   int64_t deadline_ms, GError **error)
{
    store_set_deadline(exchange->store, deadline_ms + extra_time_ms(outcomes, count));
    return store_settle(exchange->store, &exchange->worker, outcomes, count, &exchange->tally,
                        error);
}

/* Whether the error may be particular to these outcomes, so that others could still be recorded. */
static bool is_particular(const struct exchange *exchange, const GError *error)
{
    return store_is_connected(exchange->store) && !error_is(error, INBOX_ERROR_FENCED);
}

/*
 * Give up on outcomes that cannot be recorded. The heartbeat would keep their messages leased for
 * ever, so they are given back, to be retried after one lease period. Later items of their runs
 * (work/runs.h) may have started. Those must stop, and must not be recorded ahead of them.
 */
static bool abandon(struct exchange *exchange, struct outcome *const *outcomes, size_t count,
                    const GError *cause, GError **error)
{
    const struct item *first = (const struct item *)outcomes[0];
    g_autoptr(GError) failure = NULL;
    bool is_followed = false;

    if (!error_is(cause, INBOX_ERROR_NOT_FOUND)) {
        repeats_about(item_subject(first), LOG_LEVEL_ERROR, "persist_failed",
                      "cannot record the outcome of %s, which will be delivered again: %s",
                      item_message(first)->id, cause->message);
        exchange->tally.counts[TALLY_PERSIST_FAILED] += (int64_t)count;
    }
    /*
     * The item was to run again, and cannot go back without the rest of its run. So the worker
     * gives up its leases, and everything goes back.
     */
    if (first->run) {
        exchange->stranded = true;
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        struct outcome *outcome = outcomes[i];
        const struct item *item = (const struct item *)outcome;

        is_followed |= item->has_followers;
        g_free(outcome->error);
        g_free(outcome->result);
        *outcome = (struct outcome){outcome->seq,
                                    outcome->serial,
                                    OUTCOME_RETRY,
                                    .keyed = item_message(item)->key,
                                    .attempt = outcome->attempt,
                                    .failures = outcome->failures,
                                    .delay_ms = exchange->worker.lease_ms};
    }
    exchange->stranded |= is_followed;
    if (record(exchange, outcomes, count, DEADLINE_MS, &failure))
        return true;
    if (is_followed || !is_particular(exchange, failure) ||
        error_is(failure, INBOX_ERROR_UNAVAILABLE))
        return error_pass(error, &failure);
    exchange->stranded = true;
    return true;
}

/* An index near the middle that does not separate bound outcomes, or 0 if there is none. */
static size_t find_cut(struct outcome *const *outcomes, size_t count)
{
    size_t cut = count / 2;

    while (cut > 0 && cut < count && outcomes[cut - 1]->bound)
        cut++;
    if (cut < count)
        return cut;
    for (cut = count / 2; cut > 0 && outcomes[cut - 1]->bound;)
        cut--;
    return cut;
}

/* Record the next `count` outcomes: together, or else in halves. */
// NOLINTNEXTLINE(misc-no-recursion): each level halves the count
static bool settle(struct exchange *exchange, size_t count, int64_t deadline_ms, GError **error)
{
    struct outcome *const *outcomes =
        (struct outcome *const *)exchange->outcomes->pdata + exchange->settled;
    g_autoptr(GError) cause = NULL;
    size_t cut;

    if (!record(exchange, outcomes, count, deadline_ms, &cause)) {
        if (!is_particular(exchange, cause))
            return error_pass(error, &cause);
        cut = find_cut(outcomes, count);
        if (cut)
            return settle(exchange, cut, APART_DEADLINE_MS, error) &&
                   settle(exchange, count - cut, APART_DEADLINE_MS, error);
        if (!abandon(exchange, outcomes, count, cause, error))
            return false;
    }
    exchange->settled += count;
    return true;
}

static bool prepare(struct exchange *exchange, GError **error)
{
    if (exchange->statement && !store_check_statement(exchange->store, exchange->statement, error))
        return false;
    exchange->statement = NULL;
    if (exchange->join && !store_join(exchange->store, &exchange->worker, error))
        return false;
    exchange->joined = exchange->join;
    exchange->join = false;
    if (exchange->void_serial &&
        !store_void_lease(exchange->store, &exchange->worker, exchange->void_serial, error))
        return false;
    exchange->void_serial = 0;
    if (exchange->starts &&
        !store_report_starts(exchange->store, &exchange->worker, exchange->starts, error))
        return false;
    g_clear_pointer(&exchange->starts, start_report_free);
    return true;
}

static void announce(struct exchange *exchange)
{
    exchange->look.age_ms = clock_ms() - exchange->looked_ms;
    exchange->looked_ms = 0;
    store_announce(exchange->store, &exchange->worker, &exchange->look);
}

/* A failure to prune does not stop the rest of the exchange, unless the connection failed too. */
static bool prune(struct exchange *exchange, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int64_t began_ms = clock_ms();
    bool pruned =
        store_apply_retention(exchange->store, exchange->worker.inbox, exchange->prune_count,
                              &exchange->has_more_to_prune, &cause);

    exchange->pruned_ms = clock_ms() - began_ms;
    if (pruned)
        return true;
    if (!store_is_connected(exchange->store))
        return error_pass(error, &cause);
    repeats_warn("prune_failed", "cannot prune: %s", cause->message);
    return true;
}

static int64_t handover_time_ms(const struct lease *lease)
{
    if (lease->count != 1)
        return 0;
    return lease->wait_ms < 0 ? HANDOVER_MS : MIN(lease->wait_ms, HANDOVER_MS);
}

/* Whether all there is to do is to record one message, and to lease the next of its key. */
static bool may_hand_over(const struct exchange *exchange, int64_t now_ms)
{
    const struct outcome *outcome =
        exchange->outcomes->len == 1 ? *exchange->outcomes->pdata : NULL;

    return outcome && outcome->step == OUTCOME_DONE && outcome->keyed && !outcome->sends &&
           !outcome->result && exchange->request.key_run == 1 && !exchange->request.is_urgent &&
           !exchange->prune_count && !exchange->rerun_tenants &&
           now_ms < exchange->hands_over_until_ms;
}

/* Try a handover. True if it has ended the exchange, with a lease or an error. */
static bool hand_over(struct exchange *exchange)
{
    int64_t now_ms = clock_ms();
    const struct item *item;

    if (!may_hand_over(exchange, now_ms))
        return false;
    item = exchange->outcomes->pdata[0];
    exchange->asked_ms = now_ms;
    exchange->lease = store_hand_over(exchange->store, &exchange->worker,
                                      &(struct handover){item_message(item), item->outcome.serial,
                                                         exchange->request.serial,
                                                         exchange->hands_over_until_ms - now_ms},
                                      &exchange->tally, &exchange->error);
    exchange->answered_ms = clock_ms();
    if (exchange->lease)
        exchange->settled = 1;
    else
        exchange->hands_over_until_ms = 0;
    if (exchange->error)
        exchange->void_serial = exchange->request.serial;
    return exchange->lease || exchange->error;
}

static void lease(struct exchange *exchange)
{
    exchange->asked_ms = clock_ms();
    exchange->lease =
        store_lease(exchange->store, &exchange->worker, &exchange->request, &exchange->error);
    exchange->answered_ms = clock_ms();
    if (exchange->lease)
        exchange->hands_over_until_ms = exchange->asked_ms + handover_time_ms(exchange->lease);
    else
        exchange->void_serial = exchange->request.serial;
}

void exchange_run(struct exchange *exchange)
{
    struct store *store = exchange->store;
    GError **error = &exchange->error;

    store_set_deadline(store, DEADLINE_MS);
    if (exchange->looked_ms)
        announce(exchange);
    if (!prepare(exchange, error) || hand_over(exchange) ||
        (exchange->outcomes->len && !settle(exchange, exchange->outcomes->len, DEADLINE_MS, error)))
        return;
    store_set_deadline(store, DEADLINE_MS);
    if (exchange->prune_count && !prune(exchange, error))
        return;
    exchange->has_answer =
        exchange->rerun_tenants &&
        store_ask_permit(store, &exchange->worker, exchange->rerun_serial, exchange->rerun_tenants,
                         &exchange->rerun_wait_ms, error);
    if (!*error && exchange->request.serial && !exchange->stranded)
        lease(exchange);
    if (!*error && !exchange->leave) /* store the counts, unless they went with the outcomes */
        store_count(store, exchange->worker.inbox, &exchange->tally, NULL);
    if (exchange->leave)
        exchange->leave = !store_leave(store, &exchange->worker, &exchange->tally,
                                       exchange->lost_messages, error);
}
