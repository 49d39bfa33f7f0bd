#include "process/courier.h"

#include "base/log.h"
#include "os/async.h"
#include "process/demand.h"
#include "process/keeper.h"
#include "process/trace.h"
#include "process/trip.h"

#define GATHER_MS 10 /* an outcome waits this long for others to share its commit */
#define ONE_OFF_PATIENCE_MS 5000
#define COUNTS_MS 5000 /* counts wait this long for an outcome to travel with */

struct courier {
    struct worker *worker;
    struct trip trip; /* the errand's while `away` */
    char *run;
    GPtrArray *outcomes; /* of items, for the next trip */
    int64_t due_ms;      /* when they should go */
    int64_t counted_ms;
    int64_t serial;
    bool away;
    bool leaving; /* on this trip */
    bool joined;
    bool ever_joined;
    bool given_up;
    int failures; /* in a row */
    GError *last_failure;
    int64_t failing_since_ms;
    int64_t retry_ms;
};

static void take_new_id(struct courier *courier)
{
    g_autofree char *id = g_uuid_string_random();

    g_strlcpy(courier->trip.holder.id, id, sizeof courier->trip.holder.id);
}

struct courier *courier_new(struct worker *worker)
{
    const struct process_options *options = worker->options;
    struct courier *courier = g_new0(struct courier, 1);

    courier->worker = worker;
    courier->run = options->drain ? g_uuid_string_random() : NULL;
    courier->outcomes = g_ptr_array_new();
    courier->trip = (struct trip){
        .store = store_new(options->db),
        .holder = {.run = courier->run,
                   .inbox = options->inbox,
                   .tenant = options->tenant,
                   .lease_ms = options->lease_ms,
                   .max_attempts = options->retry.max_attempts,
                   .hold_key = !options->no_hold_key},
        .statement = options->sql ? &worker->statement : NULL,
        .outcomes = g_ptr_array_new(),
    };
    take_new_id(courier);
    return courier;
}

void courier_free(struct courier *courier)
{
    store_free(courier->trip.store);
    g_ptr_array_unref(courier->trip.outcomes);
    g_ptr_array_unref(courier->outcomes);
    g_clear_error(&courier->last_failure);
    g_free(courier->run);
    g_free(courier);
}

const struct worker_identity *courier_holder(const struct courier *courier)
{
    return &courier->trip.holder;
}

void courier_add(struct courier *courier, struct item *item)
{
    const struct outcome *outcome = &item->outcome;

    if (courier->outcomes->len == 0)
        courier->due_ms = clock_ms() + GATHER_MS;
    if (outcome->step == OUTCOME_AGAIN)
        courier->due_ms = 0;
    /* Recording it makes a ticket: its own, its key's next, or those of its sends. */
    if (outcome->step != OUTCOME_DONE || outcome->keyed || outcome->sends)
        demand_nudge(courier->worker->demand);
    g_ptr_array_add(courier->outcomes, item);
}

static void let_go(struct worker *worker, struct item *item)
{
    trace_end(worker->tracer, item);
    worker->held--;
    item_free(item);
}

void courier_forget(struct courier *courier, struct item *item)
{
    if (item->outcome.keyed)
        demand_nudge(courier->worker->demand);
    let_go(courier->worker, item);
}

/* An item is back from a trip, or will never go. One that was to run again may now do so. */
static void take_back(struct courier *courier, struct item *item)
{
    struct worker *worker = courier->worker;
    struct group *rerun = g_steal_pointer(&item->rerun);

    if (rerun && item->outcome.step != OUTCOME_AGAIN) {
        /* It was abandoned instead. */
        g_ptr_array_remove(rerun->items, item);
        worker_count_unfinished(worker, item, -1);
    }
    if (item->outcome.step == OUTCOME_AGAIN)
        g_clear_pointer(&item->outcome.error, g_free);
    else
        let_go(worker, item);
    if (rerun && --rerun->unrecorded == 0)
        backlog_add_rerun(&worker->backlog, rerun);
}

static void take_back_first(struct courier *courier, GPtrArray *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        take_back(courier, items->pdata[i]);
    g_ptr_array_remove_range(items, 0, (guint)count);
}

/* The database has refused these, or will. */
static void drop_outcomes(struct courier *courier, GPtrArray *items)
{
    int64_t results = 0;

    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];

        results += item->started_us != 0;
        trace_note_unrecorded(item);
    }
    if (results && courier->given_up)
        log_error("persist_failed",
                  "%d outcomes were not recorded: those messages will be "
                  "delivered again",
                  (int)results);
    else if (results)
        log_warn("persist_rejected",
                 "%d outcomes were refused, since the lease was lost: those "
                 "messages will be delivered again",
                 (int)results);
    courier->worker->tally.counts[TALLY_PERSIST_REJECTED] += results;
    take_back_first(courier, items, items->len);
}

static bool has_waited_enough(const struct courier *courier)
{
    const struct worker *worker = courier->worker;

    if (worker->phase != WORKER_RUNNING && worker->held == 0)
        return true;
    return process_is_one_off(worker->options) &&
           (!courier->ever_joined ||
            worker->now_ms - courier->failing_since_ms >= ONE_OFF_PATIENCE_MS);
}

static void stop_trying(struct courier *courier)
{
    struct worker *worker = courier->worker;

    /* One that is told to stop, and holds nothing, has lost nothing. */
    if (worker->phase < WORKER_STOPPING || worker->held)
        worker_fail(worker, courier->last_failure);
    courier->given_up = true;
}

static void note_failure(struct courier *courier, const GError *error)
{
    struct worker *worker = courier->worker;
    bool hopeless = error_is(error, INBOX_ERROR_SETUP) || error_is(error, INBOX_ERROR_USAGE);

    worker->tally.counts[TALLY_LOOP_ERRORS]++;
    if (courier->failures++ == 0)
        courier->failing_since_ms = worker->now_ms;
    g_clear_error(&courier->last_failure);
    courier->last_failure = g_error_copy(error);
    if (hopeless)
        worker_fail(worker, error);
    if (hopeless || has_waited_enough(courier)) {
        stop_trying(courier);
        return;
    }
    /* Soon enough, while it holds messages, to be back before their leases end. */
    courier->retry_ms =
        worker->now_ms + MIN(reconnect_delay_ms(courier->failures),
                             worker->held ? worker->options->heartbeat_ms / 2 + 1 : G_MAXINT);
    if ((courier->failures & (courier->failures - 1)) == 0)
        log_warn("database_unavailable", "%s; trying again", error->message);
}

static void note_error(struct courier *courier, const GError *error, bool was_leaving)
{
    struct trip *trip = &courier->trip;

    if (error_is(error, INBOX_ERROR_FENCED)) {
        worker_lose_lease(courier->worker, error->message);
        trip->void_serial = 0;
        drop_outcomes(courier, trip->outcomes);
    } else if (was_leaving && error_is(error, INBOX_ERROR_DATA)) {
        log_error("persist_failed", "what this worker held is left to expire: %s", error->message);
        trip->leave = false;
    } else if (error && !courier->given_up) {
        note_failure(courier, error);
    } else if (!error) {
        if (courier->failures)
            log_warn("database_recovered", "the database is in reach again");
        courier->failures = 0;
    }
}

static void on_back(void *data)
{
    struct courier *courier = (struct courier *)((char *)data - offsetof(struct courier, trip));
    struct worker *worker = courier->worker;
    struct trip *trip = &courier->trip;
    g_autoptr(GError) error = g_steal_pointer(&trip->error);
    bool was_leaving = courier->leaving;

    worker->now_ms = clock_ms();
    courier->away = courier->leaving = false;
    tally_move(&worker->tally, &trip->tally);
    if (trip->joined_ms) {
        courier->joined = courier->ever_joined = true;
        keeper_hold(worker->keeper, &trip->holder, trip->joined_ms);
        if (process_is_service(worker->options))
            store_outlast(trip->store);
    }
    take_back_first(courier, trip->outcomes, trip->settled);
    if (trip->lease)
        demand_receive(worker->demand, g_steal_pointer(&trip->lease));
    if (trip->stranded)
        worker_lose_lease(worker, "an outcome could not be recorded");
    note_error(courier, error, was_leaving && trip->leave);
    if (was_leaving && !trip->leave) {
        courier->joined = worker->lost = false;
        worker->departure = DEPARTURE_PLAIN;
        take_new_id(courier);
        demand_nudge(worker->demand);
    }
}

static bool has_outcomes_due(struct courier *courier)
{
    struct worker *worker = courier->worker;

    if (courier->trip.outcomes->len)
        return true;
    if (courier->outcomes->len == 0)
        return false;
    worker_wake_at(worker, courier->due_ms);
    return worker->unfinished == 0 || worker->now_ms >= courier->due_ms;
}

/* With nothing but counts to store, it goes now and then, so that an idle worker's passes show. */
static bool has_counts_due(const struct courier *courier)
{
    const struct worker *worker = courier->worker;

    return worker->tally.counts[TALLY_LOOP_ERRORS] ||
           worker->tally.counts[TALLY_PERSIST_REJECTED] ||
           worker->tally.counts[TALLY_PERSIST_FAILED] ||
           (courier->joined && worker->now_ms - courier->counted_ms >= COUNTS_MS);
}

/* Fill in the trip. False if there is no reason to go. */
static bool pack(struct courier *courier)
{
    struct worker *worker = courier->worker;
    struct trip *trip = &courier->trip;
    bool ending = worker->lost || worker->phase != WORKER_RUNNING;
    bool leasing = demand_wants(worker->demand, &trip->request);

    trip->leave = ending && courier->joined && worker->unfinished == 0 && !worker->handlers.length;
    if (!leasing && !trip->leave && !trip->void_serial && !has_outcomes_due(courier))
        return false;
    trip->join = leasing && !courier->joined;
    trip->request.serial = leasing ? ++courier->serial : 0;
    trip->departure = worker->departure;
    trip->joined_ms = 0;
    trip->settled = 0;
    trip->stranded = false;
    g_ptr_array_extend(trip->outcomes, courier->outcomes, NULL, NULL);
    g_ptr_array_set_size(courier->outcomes, 0);
    if (trip->outcomes->len || trip->leave || has_counts_due(courier)) {
        tally_move(&trip->tally, &worker->tally);
        courier->counted_ms = worker->now_ms;
    }
    return true;
}

void courier_step(struct courier *courier)
{
    struct worker *worker = courier->worker;

    if (courier->away)
        return;
    if (courier->given_up) {
        drop_outcomes(courier, courier->trip.outcomes);
        drop_outcomes(courier, courier->outcomes);
        if (worker->backlog.count)
            worker_wake_at(worker, worker->now_ms);
    } else if (courier->failures && worker->now_ms < courier->retry_ms &&
               !has_waited_enough(courier)) {
        worker_wake_at(worker, courier->retry_ms);
    } else if (pack(courier)) {
        courier->away = true;
        courier->leaving = courier->trip.leave;
        if (courier->leaving)
            keeper_release(worker->keeper);
        async_start(trip_make, on_back, &courier->trip);
    } else if (courier->failures && !courier->joined && worker->phase != WORKER_RUNNING) {
        stop_trying(courier);
    }
}

void courier_give_up(struct courier *courier)
{
    struct worker *worker = courier->worker;
    g_autoptr(GError) error = NULL;

    if (courier->given_up)
        return;
    courier->given_up = true;
    store_interrupt(courier->trip.store);
    if (worker->held) {
        error_set(&error, INBOX_ERROR_UNAVAILABLE, "stopped while the database was out of reach");
        worker_fail(worker, error);
    }
}

bool courier_is_finished(const struct courier *courier)
{
    return !courier->away && (courier->given_up || !courier->joined) && courier->worker->held == 0;
}
