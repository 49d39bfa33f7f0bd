/*
 * One loop, which does what is due and then sleeps until an event or its next deadline. It carries
 * items from each part to the next, and no part calls back into it.
 *
 *   session ─▶ backlog ─▶ dispatcher ─▶ judge ─▶ runs ─▶ session
 */
#include "process/worker.h"

#include "base/log.h"
#include "os/child.h"
#include "os/descriptors.h"
#include "os/watchdog.h"
#include "process/dispatch/dispatcher.h"
#include "process/loop.h"
#include "process/notes.h"
#include "process/policy/giveback.h"
#include "process/policy/prefetch.h"
#include "process/session/session.h"
#include "process/work/runs.h"

/*
 * How long after --grace the worker sends KILL, and then gives up on the database. With the default
 * grace, both fit into the ten seconds that a supervisor usually allows.
 */
#define KILL_AFTER_MS 700
#define GIVE_UP_AFTER_MS 1700

enum phase {
    PHASE_RUNNING,
    PHASE_FINISHING, /* it starts nothing, and lets its handlers end */
    PHASE_STOPPING,  /* like PHASE_FINISHING, but only until the grace is over */
    PHASE_CANCELLING,
};

struct worker {
    const struct process_options *options;
    enum phase phase;
    int64_t phase_ends_ms; /* 0 for never */
    bool is_told_to_stop;  /* a signal has come, and the loop has yet to act on it */
    bool has_new_bars;
    struct trouble trouble;
    struct turn turn;

    struct stock stock;
    struct backlog backlog;
    struct permits permits;
    struct runs runs;
    struct prefetch prefetch;
    struct judge judge;
    struct blame blame;
    struct giveback giveback;
    struct tracer *tracer;
    struct session *session;
    struct dispatcher *dispatcher;
};

/* Whether leased items could run, leaving aside the state of the session and the inbox. */
static bool can_work(const struct worker *worker)
{
    return worker->phase == PHASE_RUNNING && !dispatcher_is_waiting(worker->dispatcher);
}

static bool may_keep_backlog(const struct worker *worker)
{
    return can_work(worker) && session_rights(worker->session)->keeps &&
           session_inbox_state(worker->session) != RUN_PAUSED;
}

static void enter_phase(struct worker *worker, enum phase phase, int64_t ends_ms)
{
    if (phase > worker->phase) {
        worker->phase = phase;
        worker->phase_ends_ms = ends_ms;
    }
}

static void check_trouble(struct worker *worker)
{
    struct trouble *trouble = &worker->trouble;
    g_autoptr(GError) error = NULL;

    trouble_move(trouble, session_trouble(worker->session));
    trouble_move(trouble, dispatcher_trouble(worker->dispatcher));
    if (trouble->lease_lost)
        session_lose(worker->session, trouble->lease_lost);
    g_clear_pointer(&trouble->lease_lost, g_free);
    if (trouble->stops)
        enter_phase(worker, PHASE_STOPPING, worker->turn.now_ms + worker->options->grace_ms);
    if (relay_failure() && worker->phase != PHASE_CANCELLING) {
        error_set(&error, INBOX_ERROR_IO, "cannot write to stdout: %s",
                  g_strerror(relay_failure()));
        trouble_fail(trouble, error);
        enter_phase(worker, PHASE_CANCELLING, worker->turn.now_ms + GIVE_UP_AFTER_MS);
    }
}

static void check_phase(struct worker *worker)
{
    struct turn *turn = &worker->turn;
    bool is_time = worker->phase_ends_ms && turn->now_ms >= worker->phase_ends_ms;

    if (worker->phase == PHASE_RUNNING &&
        (is_time || prefetch_is_over(&worker->prefetch, session_inbox_state(worker->session)))) {
        enter_phase(worker, PHASE_FINISHING, 0);
    } else if (worker->phase == PHASE_STOPPING && is_time) {
        enter_phase(worker, PHASE_CANCELLING, turn->now_ms + GIVE_UP_AFTER_MS);
    } else if (worker->phase == PHASE_CANCELLING && is_time) {
        worker->phase_ends_ms = 0;
        session_give_up(worker->session);
    }
    turn_wake_at(turn, worker->phase_ends_ms);
}

/* Work out what the worker may do now. If that has changed, its parts need another turn. */
static void take_bearings(struct worker *worker)
{
    struct turn *turn = &worker->turn;
    const struct turn before = *turn;
    const struct session_rights *rights;

    check_trouble(worker);
    check_phase(worker);
    rights = session_rights(worker->session);
    turn->may_start = may_keep_backlog(worker) && rights->starts;
    turn->may_go_on = worker->phase != PHASE_CANCELLING && rights->goes_on;
    turn->is_ending = worker->phase != PHASE_RUNNING;
    turn->is_stopping = worker->phase >= PHASE_STOPPING;
    if (before.may_go_on && !turn->may_go_on)
        dispatcher_cancel(worker->dispatcher,
                          rights->goes_on ? KILL_AFTER_MS
                                          : MIN(worker->options->lease_ms / 10, KILL_AFTER_MS));
    if (before.may_start != turn->may_start || before.may_go_on != turn->may_go_on ||
        before.is_ending != turn->is_ending)
        turn_wake_at(turn, turn->now_ms);
}

static void pass_on_news(struct worker *worker, const struct work_report *work)
{
    struct polling *polling = &worker->prefetch.polling;
    const struct work_news *news = &work->work_news;

    if (work->has_renewed)
        polling_set_place(polling, work->place);
    if (news->woke_before)
        polling_wake(polling, news->look_ms);
    if (news->has_look)
        polling_hear(polling, &news->look, news->look_ms);
    if (news->woke_after)
        polling_wake(polling, worker->turn.now_ms);
    if (news->missed_some || work->should_look)
        polling_nudge(polling);
}

/* Keep the items leased so far from starting: those of `tenant`, or all if it is NULL. */
static void bar(struct worker *worker, const char *tenant)
{
    int64_t serial = session_last_serial(worker->session);

    if (tenant)
        bars_add_tenant(&worker->backlog.bars, tenant, serial);
    else
        bars_add_all(&worker->backlog.bars, serial);
    worker->has_new_bars = true;
    turn_wake_at(&worker->turn, worker->turn.now_ms);
}

static void bar_for_hold(struct worker *worker, const struct item *item)
{
    if (item->outcome.hold)
        bar(worker, item->outcome.hold == HOLD_TENANT ? item_tenant(item) : NULL);
}

static void take_lease(struct worker *worker, const struct session_report *report)
{
    struct lease *lease = report->lease;
    bool has_permit = lease->rate_ms;
    GQueue items = G_QUEUE_INIT;

    if (prefetch_receive(&worker->prefetch, lease, report->round_trip_ms))
        session_announce(worker->session, lease);
    items_from_lease(lease, report->asked_ms, worker->turn.now_ms, &items);
    stock_add(&worker->stock, &items);
    runs_add_lease(&worker->runs, &items);
    if (has_permit && items.length)
        permits_add_lease(&worker->permits, &items);
    dispatcher_admit(worker->dispatcher, &items);
}

/* Free the items that the session has finished with, and queue those that are to run again. */
static void free_settled(struct worker *worker)
{
    GQueue reruns = G_QUEUE_INIT;
    struct group *group;
    struct item *item;
    bool was_recorded;

    while ((item = session_take_settled(worker->session, &was_recorded))) {
        if (!was_recorded) {
            trace_note_unrecorded(item);
            turn_wake_at(&worker->turn, worker->turn.now_ms); /* a rerun must now be given back */
        }
        if (stock_settle(&worker->stock, item, &reruns)) {
            trace_end(worker->tracer, item);
            item_free(item);
        }
    }
    while ((group = g_queue_pop_head(&reruns))) {
        if (!permits_keep_rerun(&worker->permits, group))
            backlog_add_rerun(&worker->backlog, group);
    }
}

static void receive_from_database(struct worker *worker)
{
    struct session_report report = session_receive(worker->session);
    g_auto(GStrv) barred_tenants = report.work.barred_tenants;
    g_autoptr(GArray) called_off = report.work.called_off;

    if (report.work.has_renewed)
        bars_call_off(&worker->backlog.bars, called_off);
    worker->has_new_bars |= called_off != NULL;
    if (report.work.bars_all)
        bar(worker, NULL);
    for (char **tenant = barred_tenants; tenant && *tenant; tenant++)
        bar(worker, *tenant);
    free_settled(worker);
    giveback_unpermitted(&worker->giveback, report.work.bars_all);
    if (report.lease)
        take_lease(worker, &report);
    pass_on_news(worker, &report.work);
    if (dispatcher_resume(worker->dispatcher))
        polling_nudge(&worker->prefetch.polling);
}

/* Return to the backlog the items that runs had set aside, and remove those they have cut off. */
static void follow_runs(struct worker *worker)
{
    struct runs *runs = &worker->runs;

    if (runs->has_new_cuts || runs->resumed.length)
        turn_wake_at(&worker->turn, worker->turn.now_ms);
    backlog_put_back(&worker->backlog, &runs->resumed);
    if (runs->has_new_cuts)
        backlog_apply_bars(&worker->backlog);
    runs->has_new_cuts = false;
}

/* Pass the items that the judge has decided through their runs (work/runs.h) to the session. */
static void collect(struct worker *worker)
{
    GArray *postponements = worker->blame.postponements;
    int64_t now_us = worker->judge.decided.length ? g_get_monotonic_time() : 0;
    struct item *item;

    for (guint i = 0; i < postponements->len; i++)
        note_postponement(&g_array_index(postponements, struct postponement, i));
    g_array_set_size(postponements, 0);
    while ((item = item_pop(&worker->judge.decided))) {
        if (item->run) /* its run may keep the outcome back, but a hold applies at once */
            bar_for_hold(worker, item);
        runs_take_outcome(&worker->runs, item);
    }
    follow_runs(worker);
    while ((item = item_pop(&worker->runs.passed))) {
        if (item->is_retracted)
            judge_retract(&worker->judge, item);
        note_outcome(item);
        bar_for_hold(worker, item);
        stock_decide(&worker->stock, item);
        prefetch_note_outcome(&worker->prefetch, item);
        session_record(worker->session, item, now_us);
    }
}

/* Take newly barred items out of the slots and the backlog, before anything else can start. */
static void apply_new_bars(struct worker *worker)
{
    if (!worker->has_new_bars)
        return;
    worker->has_new_bars = false;
    worker->turn.is_recalling = true;
    dispatcher_advance(worker->dispatcher);
    worker->turn.is_recalling = false;
    dispatcher_call_off(worker->dispatcher);
    backlog_apply_bars(&worker->backlog);
}

/*
 * An item that waits for a permit or for its key leaves its slot to others. It is counted as
 * slotted, so that the worker leases others to fill that slot.
 */
static struct load current_load(struct worker *worker)
{
    struct load load = dispatcher_load(worker->dispatcher);

    load.slotted += worker->permits.waiting + worker->runs.waiting;
    return load;
}

static void send_to_database(struct worker *worker)
{
    struct lease_request request;
    bool leases = can_work(worker) && session_can_lease(worker->session);

    if (leases) {
        struct load load = current_load(worker);

        leases = prefetch_request(&worker->prefetch, &load, session_inbox_state(worker->session),
                                  &request);
    }
    session_send(worker->session, leases ? &request : NULL,
                 dispatcher_has_processes(worker->dispatcher));
    free_settled(worker);
}

/* When the worker is told to stop, a batch that is still filling runs if a slot is free for it. */
static void fill_slots(struct worker *worker)
{
    bool forced = worker->is_told_to_stop;

    if (!forced && backlog_has_groups(&worker->backlog)) {
        struct load load = current_load(worker);

        forced = prefetch_is_spent(&worker->prefetch, &load, session_inbox_state(worker->session));
    }
    dispatcher_fill(worker->dispatcher, forced);
}

static void give_back(struct worker *worker)
{
    struct load load = worker->backlog.count ? current_load(worker) : (struct load){0};

    if (may_keep_backlog(worker))
        giveback_last(&worker->giveback, prefetch_surplus(&worker->prefetch, &load));
    else
        giveback_all(&worker->giveback);
    giveback_barred(&worker->giveback);
}

static void begin_stopping(struct worker *worker)
{
    log_info("stopping", "stopping, with %d messages unfinished", (int)worker->stock.unfinished);
    if (worker->options->batch.size)
        fill_slots(worker);
    worker->is_told_to_stop = false;
    enter_phase(worker, PHASE_STOPPING, worker->turn.now_ms + worker->options->grace_ms);
    take_bearings(worker);
}

/* Do all that is due. False when the run is over. */
static bool take_turn(void *data)
{
    struct worker *worker = data;
    struct turn *turn = &worker->turn;

    turn->now_ms = clock_ms();
    turn->wake_ms = G_MAXINT64;
    receive_from_database(worker);
    take_bearings(worker);
    if (worker->is_told_to_stop)
        begin_stopping(worker);
    dispatcher_advance(worker->dispatcher);
    collect(worker);
    apply_new_bars(worker);
    giveback_barred(&worker->giveback);
    collect(worker);
    send_to_database(worker); /* the database then works while the slots are filled */
    fill_slots(worker);
    collect(worker);
    take_bearings(worker);
    give_back(worker);
    collect(worker);
    send_to_database(worker);
    turn_wake_at(turn, tracer_step(worker->tracer, turn->now_ms));
    note_progress(&worker->judge);
    return worker->phase == PHASE_RUNNING || dispatcher_has_processes(worker->dispatcher) ||
           !session_is_finished(worker->session);
}

static bool open_parts(struct worker *worker, GError **error)
{
    const struct process_options *options = worker->options;

    backlog_init(&worker->backlog, options);
    prefetch_init(&worker->prefetch, &worker->stock, &worker->backlog, &worker->turn);
    worker->judge = (struct judge){options, &worker->turn, .rand = g_rand_new()};
    blame_init(&worker->blame, &worker->judge);
    worker->giveback = (struct giveback){&worker->backlog, &worker->permits, &worker->blame};
    worker->runs.options = options;
    worker->permits.turn = &worker->turn;
    worker->session = session_new(options, &worker->stock, &worker->permits, &worker->turn);
    if (!tracer_open(&worker->tracer, options, error))
        return false;
    worker->dispatcher =
        dispatcher_new(&(struct context){.options = options,
                                         .turn = &worker->turn,
                                         .judge = &worker->judge,
                                         .blame = &worker->blame,
                                         .tracer = worker->tracer,
                                         .worker = session_identity(worker->session),
                                         .statement = session_statement(worker->session)},
                       &worker->backlog, error);
    return worker->dispatcher;
}

static void close_parts(struct worker *worker)
{
    g_clear_pointer(&worker->dispatcher, dispatcher_free);
    session_free(worker->session);
    tracer_close(worker->tracer);
    blame_clear(&worker->blame);
    g_rand_free(worker->judge.rand);
    permits_clear(&worker->permits);
    backlog_clear(&worker->backlog);
}

static int exit_status(const struct worker *worker, const struct cli *cli)
{
    enum fail_on fail_on = worker->options->fail_on;

    if (worker->trouble.failure)
        return cli_fail(cli, worker->trouble.failure);
    return (fail_on != FAIL_ON_NOTHING && worker->judge.dead_letters) ||
           (fail_on == FAIL_ON_RETRY && worker->judge.retries);
}

int worker_run(const struct process_options *options, const struct cli *cli, char **argv)
{
    struct worker worker = {
        .options = options,
        .phase_ends_ms = options->max_time_ms ? clock_ms() + options->max_time_ms : 0,
    };
    size_t children = (size_t)options->jobs * 3 + 1; /* a slot has up to three processes */
    bool has_begun = open_parts(&worker, &worker.trouble.failure) &&
                     watchdog_start(argv, children, &worker.trouble.failure);
    int status;

    if (has_begun) {
        descriptors_reserve(children * CHILD_FDS);
        relay_set_grace(options->grace_ms);
        loop_run(take_turn, &worker, &worker.turn, &worker.is_told_to_stop);
        trouble_move(&worker.trouble, session_trouble(worker.session));
        note_summary(&worker.judge);
    }
    close_parts(&worker);
    if (has_begun)
        watchdog_stop();
    status = exit_status(&worker, cli);
    trouble_clear(&worker.trouble);
    return status;
}
