#include "process/session/session.h"

#include "base/repeats.h"
#include "os/async.h"
#include "process/session/exchange.h"
#include "process/session/pruning.h"

#define GATHER_MS 10   /* an outcome waits this long for others to share its commit */
#define COUNTS_MS 5000 /* counts wait this long for an outcome to travel with */

struct session {
    const struct process_options *options;
    const struct stock *stock;
    struct permits *permits;
    struct turn *turn;
    struct membership membership;
    struct trouble trouble;
    char *run;
    struct statement statement;

    struct exchange exchange; /* the other thread owns it during EXCHANGE_AWAY */
    enum {
        EXCHANGE_IDLE,
        EXCHANGE_AWAY,
        EXCHANGE_BACK,
    } progress;
    int64_t serial;
    bool ever_joined;
    struct outage outage;
    int64_t retry_ms;
    struct pruning pruning;

    GQueue decided; /* items, for the next exchange */
    int64_t due_ms; /* when the decided items should be sent */
    GQueue recorded;
    GQueue unrecorded;
    struct tally tally; /* not yet sent */
    int64_t counted_ms;
};

static void take_new_id(struct session *session)
{
    g_autofree char *id = g_uuid_string_random();

    g_strlcpy(session->exchange.worker.id, id, sizeof session->exchange.worker.id);
}

struct session *session_new(const struct process_options *options, const struct stock *stock,
                            struct permits *permits, struct turn *turn)
{
    struct session *session = g_new(struct session, 1);

    *session =
        (struct session){.options = options, .stock = stock, .permits = permits, .turn = turn};
    membership_init(&session->membership, options, stock, turn, &session->trouble);
    pruning_init(&session->pruning, options);
    session->run = options->drain ? g_uuid_string_random() : NULL;
    session->statement.sql = options->sql;
    session->exchange = (struct exchange){
        .store = store_new(options->db),
        .worker = {.run = session->run,
                   .inbox = options->inbox,
                   .tenant = options->tenant,
                   .lease_ms = options->lease_ms,
                   .max_attempts = options->retry.max_attempts,
                   .hold_key = !options->no_hold_key},
        .statement = options->sql ? &session->statement : NULL,
        .outcomes = g_ptr_array_new(),
    };
    take_new_id(session);
    return session;
}

void session_free(struct session *session)
{
    membership_clear(&session->membership);
    store_free(session->exchange.store);
    g_ptr_array_unref(session->exchange.outcomes);
    g_clear_pointer(&session->exchange.starts, start_report_free);
    outage_end(&session->outage);
    trouble_clear(&session->trouble);
    g_free(session->run);
    g_free(session);
}

const struct worker_identity *session_identity(const struct session *session)
{
    return &session->exchange.worker;
}

const struct statement *session_statement(const struct session *session)
{
    return &session->statement;
}

const struct session_rights *session_rights(const struct session *session)
{
    return session_state_rights(session->membership.state);
}

enum run_state session_inbox_state(const struct session *session)
{
    return session->membership.inbox_state;
}

int64_t session_last_serial(const struct session *session)
{
    return session->serial;
}

struct trouble *session_trouble(struct session *session)
{
    return &session->trouble;
}

void session_lose(struct session *session, const char *why)
{
    membership_lose(&session->membership, why);
}

void session_record(struct session *session, struct item *item, int64_t now_us)
{
    if (item->started_us && item->outcome.step != OUTCOME_RELEASE)
        tally_observe(&session->tally, now_us - item->started_us);
    if (g_queue_is_empty(&session->decided))
        session->due_ms = session->turn->now_ms + GATHER_MS;
    if (item->outcome.step == OUTCOME_AGAIN || item->outcome.hold)
        session->due_ms = 0;
    item_push(item->is_recorded ? &session->recorded : &session->decided, item);
}

struct item *session_take_settled(struct session *session, bool *was_recorded)
{
    *was_recorded = session->recorded.length;
    return item_pop(*was_recorded ? &session->recorded : &session->unrecorded);
}

/* Move the exchange's first `count` items to `to`. Returns how many had run and would not rerun. */
static int64_t hand_back(struct session *session, size_t count, GQueue *to)
{
    GPtrArray *outcomes = session->exchange.outcomes;
    int64_t results = 0;

    for (size_t i = 0; i < count; i++) {
        struct item *item = outcomes->pdata[i];

        results += item->started_us && item->outcome.step != OUTCOME_AGAIN;
        item_push(to, item);
    }
    g_ptr_array_remove_range(outcomes, 0, (guint)count);
    return results;
}

/* The database has refused the exchange's outcomes, or will never see them. */
static void drop_outcomes(struct session *session)
{
    int64_t results = hand_back(session, session->exchange.outcomes->len, &session->unrecorded);

    if (results && !session_rights(session)->exchanges)
        log_error("persist_failed",
                  "%d outcomes were not recorded: those messages will be delivered again",
                  (int)results);
    else if (results)
        repeats_warn("persist_rejected",
                     "%d outcomes were refused, since the lease was lost: those messages will be "
                     "delivered again",
                     (int)results);
    session->tally.counts[TALLY_PERSIST_REJECTED] += results;
}

static bool has_waited_enough(const struct session *session)
{
    if (session->turn->is_ending && session->stock->held == 0)
        return true;
    return process_is_one_off(session->options) &&
           (!session->ever_joined || outage_is_long(&session->outage, session->turn->now_ms));
}

static void stop_trying(struct session *session)
{
    /* A worker that is told to stop, and holds nothing, has lost nothing. */
    if (!session->turn->is_stopping || session->stock->held)
        trouble_fail(&session->trouble, session->outage.last);
    membership_give_up(&session->membership);
}

static void note_failure(struct session *session, const GError *error)
{
    bool hopeless = error_is(error, INBOX_ERROR_SETUP) || error_is(error, INBOX_ERROR_USAGE);
    bool is_worth_a_note = outage_add(&session->outage, error, session->turn->now_ms);
    /* While the worker holds messages, retry soon enough to be back before their leases end. */
    int64_t longest_ms = session->stock->held ? session->options->heartbeat_ms / 2 + 1 : G_MAXINT;

    session->tally.counts[TALLY_LOOP_ERRORS]++;
    if (hopeless)
        trouble_fail(&session->trouble, error);
    if (hopeless || has_waited_enough(session)) {
        stop_trying(session);
        return;
    }
    session->retry_ms =
        session->turn->now_ms + MIN(reconnect_delay_ms(session->outage.failures), longest_ms);
    if (is_worth_a_note)
        log_warn("database_unavailable", "%s; trying again", error->message);
}

static void note_error(struct session *session, const GError *error)
{
    struct exchange *exchange = &session->exchange;

    if (error_is(error, INBOX_ERROR_FENCED)) {
        session_lose(session, error->message);
        exchange->void_serial = 0;
        drop_outcomes(session);
    } else if (exchange->leave && error_is(error, INBOX_ERROR_DATA)) {
        log_error("persist_failed",
                  "cannot give back this worker's messages, which will be delivered again when its "
                  "lease expires: %s",
                  error->message);
        exchange->leave = false;
    } else if (error && session_rights(session)->exchanges) {
        note_failure(session, error);
    } else if (!error && outage_end(&session->outage)) {
        log_warn("database_recovered", "the database is reachable again");
    }
}

static void note_joined(struct session *session)
{
    session->ever_joined = true;
    membership_note_joined(&session->membership, &session->exchange.worker);
    if (process_is_service(session->options))
        store_outlast(session->exchange.store);
}

static void note_lease(struct session *session, struct session_report *report)
{
    struct exchange *exchange = &session->exchange;

    report->lease = g_steal_pointer(&exchange->lease);
    report->asked_ms = exchange->asked_ms;
    report->round_trip_ms = exchange->answered_ms - exchange->asked_ms;
    membership_note_lease(&session->membership, report->lease, exchange->asked_ms, &report->work);
    session->tally.counts[TALLY_PASSES]++;
    session->tally.counts[TALLY_LEASES_ACQUIRED] += (int64_t)report->lease->count;
}

static void receive_exchange(struct session *session, struct session_report *report)
{
    struct exchange *exchange = &session->exchange;
    g_autoptr(GError) error = g_steal_pointer(&exchange->error);

    session->progress = EXCHANGE_IDLE;
    tally_move(&session->tally, &exchange->tally);
    if (exchange->joined)
        note_joined(session);
    hand_back(session, exchange->settled, &session->recorded);
    session->pruning.recorded += (int64_t)exchange->settled;
    if (exchange->prune_count)
        pruning_note_step(&session->pruning, exchange->has_more_to_prune, exchange->pruned_ms,
                          session->turn->now_ms);
    g_clear_pointer(&exchange->rerun_tenants, g_ptr_array_unref);
    if (exchange->has_answer)
        permits_note_answer(session->permits, exchange->rerun_serial, exchange->rerun_wait_ms);
    if (exchange->lease)
        note_lease(session, report);
    if (exchange->stranded)
        session_lose(session, "an outcome could not be recorded");
    note_error(session, error);
    if (!exchange->leave && membership_note_left(&session->membership)) {
        take_new_id(session);
        report->work.should_look = true;
    }
}

struct session_report session_receive(struct session *session)
{
    struct session_report report = {0};

    if (session->progress == EXCHANGE_BACK)
        receive_exchange(session, &report);
    membership_receive(&session->membership, &report.work);
    return report;
}

void session_announce(struct session *session, const struct lease *lease)
{
    struct exchange *exchange = &session->exchange;

    exchange->looked_ms = exchange->asked_ms;
    exchange->look = (struct look){.wait_ms = lease->wait_ms, .was_idle = exchange->request.idle};
}

static bool has_outcomes_due(struct session *session)
{
    if (session->exchange.outcomes->len)
        return true;
    return session->decided.length &&
           (session->stock->unfinished == 0 || turn_has_reached(session->turn, session->due_ms));
}

/*
 * Whether to send the counts even with no outcome to record. They are sent now and then, so that an
 * idle worker's passes show.
 */
static bool has_counts_due(const struct session *session)
{
    const int64_t *counts = session->tally.counts;

    return counts[TALLY_LOOP_ERRORS] || counts[TALLY_PERSIST_REJECTED] ||
           counts[TALLY_PERSIST_FAILED] ||
           (session->membership.state != SESSION_OUTSIDE &&
            session->turn->now_ms - session->counted_ms >= COUNTS_MS);
}

static void take_outcomes(struct session *session)
{
    struct item *item;

    while ((item = item_pop(&session->decided)))
        g_ptr_array_add(session->exchange.outcomes, item);
}

/*
 * A report of permits that could not be sent goes before any new one, since it names the permits
 * that were open when it was made.
 */
static bool prepare_permits(struct session *session)
{
    struct exchange *exchange = &session->exchange;

    if (!exchange->starts)
        exchange->starts = permits_take_report(session->permits, session->serial);
    exchange->has_answer = false;
    exchange->rerun_serial = session->serial + 1;
    if (session_rights(session)->leases)
        exchange->rerun_tenants = permits_take_question(session->permits, &exchange->rerun_serial);
    if (exchange->rerun_tenants)
        session->serial = MAX(session->serial, exchange->rerun_serial);
    return exchange->starts || exchange->rerun_tenants;
}

static bool may_prune(const struct session *session)
{
    return session->membership.has_retention && session->membership.state != SESSION_OUTSIDE &&
           session_rights(session)->leases && !session->turn->is_stopping;
}

static bool is_through(struct session *session, bool has_processes)
{
    if (session->stock->unfinished || has_processes)
        return false;
    return session->membership.state == SESSION_LOST ||
           (session->turn->is_ending &&
            !(may_prune(session) && pruning_keeps_run(&session->pruning, session->turn->now_ms)));
}

/* Fill in the exchange. False if there is no reason for one. */
static bool prepare_exchange(struct session *session, const struct lease_request *request)
{
    struct exchange *exchange = &session->exchange;

    exchange->leave = session->membership.state == SESSION_LEAVING;
    exchange->prune_count =
        may_prune(session) ? pruning_take_step(&session->pruning, session->turn) : 0;
    if (!prepare_permits(session) && !request && !exchange->leave && !exchange->void_serial &&
        !exchange->prune_count && !exchange->looked_ms && !has_outcomes_due(session))
        return false;
    exchange->join = request && session->membership.state == SESSION_OUTSIDE;
    if (exchange->join) /* a lease may be slow to arrive, so the heartbeat must start first */
        request = NULL;
    exchange->request = request ? *request : (struct lease_request){0};
    exchange->request.serial = request ? ++session->serial : 0;
    exchange->lost_messages = session->membership.lost_messages;
    exchange->joined = exchange->stranded = exchange->has_more_to_prune = false;
    exchange->settled = 0;
    take_outcomes(session);
    if (exchange->outcomes->len || exchange->leave || has_counts_due(session)) {
        tally_move(&exchange->tally, &session->tally);
        session->counted_ms = session->turn->now_ms;
    }
    return true;
}

static void run_exchange(void *data)
{
    exchange_run(&((struct session *)data)->exchange);
}

static void on_exchange_ended(void *data)
{
    ((struct session *)data)->progress = EXCHANGE_BACK;
}

static bool can_exchange(const struct session *session)
{
    return session->progress == EXCHANGE_IDLE && session_rights(session)->exchanges &&
           (!session->outage.failures || has_waited_enough(session) ||
            turn_has_reached(session->turn, session->retry_ms));
}

bool session_can_lease(const struct session *session)
{
    return session_rights(session)->leases && can_exchange(session);
}

void session_send(struct session *session, const struct lease_request *request, bool has_processes)
{
    if (session->progress == EXCHANGE_IDLE && !session_rights(session)->exchanges) {
        take_outcomes(session);
        drop_outcomes(session);
    }
    if (!request && !can_exchange(session))
        return;
    if (is_through(session, has_processes))
        membership_begin_leaving(&session->membership);
    if (prepare_exchange(session, request)) {
        session->progress = EXCHANGE_AWAY;
        async_start(run_exchange, on_exchange_ended, session);
    } else if (session->outage.failures && session->membership.state == SESSION_OUTSIDE &&
               session->turn->is_ending) {
        stop_trying(session);
    }
}

void session_give_up(struct session *session)
{
    g_autoptr(GError) error = NULL;

    if (!membership_give_up(&session->membership))
        return;
    store_interrupt(session->exchange.store);
    if (session->stock->held) {
        error_set(&error, INBOX_ERROR_UNAVAILABLE, "stopped while the database was unreachable");
        trouble_fail(&session->trouble, error);
    }
}

bool session_is_finished(const struct session *session)
{
    return session->progress == EXCHANGE_IDLE && session->stock->held == 0 &&
           (session->membership.state == SESSION_OUTSIDE || !session_rights(session)->exchanges);
}
