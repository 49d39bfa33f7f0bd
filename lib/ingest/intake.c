#include "ingest/intake.h"

#include "ingest/commit.h"
#include "ingest/early_stop.h"
#include "ingest/report.h"
#include "ingest/waiter.h"
#include "os/async.h"
#include "os/signals.h"

#include <glib-unix.h>
#include <poll.h>

#define MAX_UNPAUSED_WAIT_MS 1000

struct intake {
    const struct settings *settings;
    struct mapper *mapper;
    struct splitter *splitter;
    struct batch *filling;
    struct commit commit; /* owned by the other thread while `committing` is set */
    bool committing;
    bool has_counts; /* the filling batch is worth a commit even if it is empty */
    struct ingest_report report;
    intake_listener *listener;
    void *listener_data;

    enum intake_state state;
    GError *error;
    int64_t inputs;
    int64_t expected; /* lines that are still to come, of a group that --limit must not divide */
    int64_t idle_since_ms;
    struct check_in_timer check_in_timer;
    struct early_stop early_stop;
    struct waiter waiter;
    guint stop_watch;
    guint grace_timer;
};

static void advance_state(struct intake *intake, enum intake_state state)
{
    intake->state = MAX(intake->state, state);
}

static gboolean on_grace_over(void *data)
{
    struct intake *intake = data;

    intake->grace_timer = 0;
    store_interrupt(intake->commit.store);
    return G_SOURCE_REMOVE;
}

static gboolean on_stop(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct intake *intake = data;

    intake->stop_watch = 0;
    advance_state(intake, INTAKE_STOPPING);
    /*
     * Only a run with a source has a time limit, since a broker redelivers what is not stored.
     * Input from a pipe would be lost, so it is worth the wait.
     */
    if (intake->settings->from_source)
        intake->grace_timer = g_timeout_add(INTAKE_GRACE_MS, on_grace_over, intake);
    return G_SOURCE_REMOVE;
}

struct intake *intake_new(const struct settings *settings, GError **error)
{
    struct mapper *mapper = mapper_new(settings, error);
    struct splitter *splitter = mapper ? splitter_new(settings, mapper, error) : NULL;
    struct intake *intake;

    if (!splitter) {
        g_clear_pointer(&mapper, mapper_free);
        return NULL;
    }
    intake = g_new(struct intake, 1);
    *intake = (struct intake){
        .settings = settings,
        .mapper = mapper,
        .splitter = splitter,
        .filling = batch_new(settings->inbox),
        .commit = {.settings = settings,
                   .store = settings->dry_run ? NULL : store_new(settings->db)},
        .report = {.settings = settings},
        .idle_since_ms = NEVER,
        .check_in_timer = check_in_timer_new(settings->url != NULL),
        /* Never hold back a source's input: a broker drops what it has delivered too often. */
        .early_stop.is_on = !settings->keep_going && !settings->from_source,
        .stop_watch = g_unix_fd_add(signals_stop_fd(), G_IO_IN, on_stop, intake),
    };
    return intake;
}

void intake_free(struct intake *intake)
{
    waiter_clear(&intake->waiter);
    g_clear_handle_id(&intake->stop_watch, g_source_remove);
    g_clear_handle_id(&intake->grace_timer, g_source_remove);
    g_clear_pointer(&intake->commit.store, store_free);
    g_free(intake->commit.consumer);
    g_clear_error(&intake->error);
    splitter_free(intake->splitter);
    mapper_free(intake->mapper);
    batch_free(intake->filling);
    early_stop_clear(&intake->early_stop);
    g_free(intake);
}

void intake_fail(struct intake *intake, GError **error)
{
    if (!intake->error)
        intake->error = g_steal_pointer(error);
    g_clear_error(error);
    advance_state(intake, INTAKE_STOPPING);
}

void intake_abort(struct intake *intake, GError **error)
{
    intake_fail(intake, error);
    advance_state(intake, INTAKE_BROKEN);
    g_atomic_int_set(&intake->commit.is_abandoned, true);
}

void intake_connect(struct intake *intake)
{
    commit_connect(&intake->commit);
    if (intake->commit.store_error)
        intake_abort(intake, &intake->commit.store_error);
}

const char *intake_consumer(const struct intake *intake)
{
    return intake->commit.consumer;
}

void intake_listen(struct intake *intake, intake_listener *listener, void *data)
{
    intake->listener = listener;
    intake->listener_data = data;
}

enum intake_state intake_state(const struct intake *intake)
{
    return intake->state;
}

int64_t intake_inputs(const struct intake *intake)
{
    return intake->inputs;
}

int64_t intake_wanted(const struct intake *intake)
{
    int64_t limit = intake->settings->limit;

    return limit ? MAX(limit - intake->inputs, intake->expected) : 0;
}

void intake_expect(struct intake *intake, int64_t count)
{
    intake->expected = MAX(intake->expected, count);
}

bool intake_takes_top_level(const struct intake *intake)
{
    return splitter_takes_top_level(intake->splitter);
}

static bool is_heavy(const struct batch *batch)
{
    return batch->bytes >= BATCH_MAX_BYTES;
}

static bool is_full(const struct intake *intake)
{
    return (int64_t)batch_length(intake->filling) >= intake->settings->batch_size;
}

bool intake_has_room(const struct intake *intake)
{
    return intake->state >= INTAKE_AT_LIMIT ||
           (!is_heavy(intake->filling) && (intake->early_stop.is_on || !is_full(intake)));
}

static bool has_work(const struct intake *intake)
{
    return intake->state != INTAKE_BROKEN && (batch_length(intake->filling) || intake->has_counts);
}

bool intake_is_busy(const struct intake *intake)
{
    return intake->committing || has_work(intake) ||
           (intake->check_in_timer.is_owed && intake->state != INTAKE_BROKEN);
}

/* Take note of an input that has joined the batch. `fault` is NULL for a good one. */
static void admit(struct intake *intake, const GError *fault)
{
    g_autoptr(GError) error = NULL;

    intake->inputs++;
    if (!early_stop_observe(&intake->early_stop, intake->settings, intake->filling,
                            fault ? fault->message : NULL, &error))
        intake_abort(intake, &error);
    if (intake->settings->limit && intake_wanted(intake) == 0 &&
        !splitter_is_within_delivery(intake->splitter))
        advance_state(intake, INTAKE_AT_LIMIT);
}

static void note_reading(struct intake *intake)
{
    intake->expected -= intake->expected > 0;
    if (intake->settings->idle_exit_ms)
        intake_set_idle_clock(intake, true);
}

void intake_add(struct intake *intake, const struct input_reading *reading)
{
    note_reading(intake);
    splitter_start(intake->splitter, reading);
    while (splitter_has_more(intake->splitter) && intake->state < INTAKE_AT_LIMIT) {
        g_autoptr(GError) fault = NULL;

        if (!intake_has_room(intake)) {
            intake_wait(intake, -1, NEVER);
            continue;
        }
        splitter_add_next(intake->splitter, intake->filling, &fault);
        admit(intake, fault);
    }
}

void intake_refuse(struct intake *intake, struct origin origin, const GError *fault)
{
    struct input_info info = {.origin = origin, .fault = fault_of(fault), .refused = true};

    note_reading(intake);
    report_refusal(&intake->report, origin, fault->message);
    batch_add(intake->filling, &(struct arrival){0}, info, 0);
    admit(intake, fault);
}

void intake_flush(struct intake *intake)
{
    intake->filling->urgent = batch_length(intake->filling) > 0;
}

void intake_count(struct intake *intake, enum tally_counter counter, int64_t count)
{
    intake->filling->tally.counts[counter] += count;
    intake->has_counts = true;
}

void intake_set_idle_clock(struct intake *intake, bool running)
{
    intake->idle_since_ms = running ? clock_ms() : NEVER;
}

void intake_observe(struct intake *intake, enum source_activity activity)
{
    check_in_timer_observe(&intake->check_in_timer, activity);
    if (activity != SOURCE_DELIVERED)
        intake_set_idle_clock(intake, activity != SOURCE_ABSENT);
}

static void on_committed(void *data)
{
    struct intake *intake = data;
    struct commit *commit = &intake->commit;

    intake->committing = false;
    if (commit->store_error)
        intake_abort(intake, &commit->store_error);
    if (commit->print_error)
        intake_fail(intake, &commit->print_error);
    if (intake->listener)
        intake->listener(commit->batch, intake->listener_data);
    report_batch(&intake->report, commit->batch);
    tally_move(&intake->filling->tally, &commit->batch->tally);
    g_clear_pointer(&commit->batch, batch_free);
    /* A source may have been silent only because it was waiting for these receipts. */
    intake_set_idle_clock(intake, intake->idle_since_ms != NEVER);
}

static void run_commit(void *data)
{
    struct intake *intake = data;

    commit_run(&intake->commit);
}

static void start_commit(struct intake *intake)
{
    intake->commit.batch = intake->filling;
    intake->filling = batch_new(intake->settings->inbox);
    intake->committing = true;
    intake->has_counts = false;
    async_start(run_commit, on_committed, intake);
}

/* Called when a probe or a check-in has ended. */
static void on_written(void *data)
{
    struct intake *intake = data;
    GError **error = &intake->commit.store_error;

    intake->committing = false;
    if (*error && !intake->settings->one_off && signals_stop_asked()) {
        /* A service that is stopped while it waits for the database fails only if a batch does. */
        g_clear_error(error);
        advance_state(intake, INTAKE_STOPPING);
    } else if (*error) {
        intake_abort(intake, error);
    }
}

static void run_probe(void *data)
{
    struct intake *intake = data;

    commit_probe(&intake->commit);
}

bool intake_probe(struct intake *intake)
{
    while (intake->committing)
        intake_wait(intake, -1, NEVER);
    if (intake->state == INTAKE_OPEN) {
        intake->committing = true;
        async_start(run_probe, on_written, intake);
    }
    while (intake->committing)
        intake_wait(intake, -1, NEVER);
    return intake->state == INTAKE_OPEN;
}

static void run_check_in(void *data)
{
    struct intake *intake = data;

    commit_check_in(&intake->commit);
}

static void on_checked_in(void *data)
{
    struct intake *intake = data;

    check_in_timer_record(&intake->check_in_timer);
    on_written(intake);
}

static void start_check_in(struct intake *intake)
{
    intake->committing = true;
    async_start(run_check_in, on_checked_in, intake);
}

static int64_t check_in_at_ms(const struct intake *intake)
{
    if (intake->committing || intake->state == INTAKE_BROKEN)
        return NEVER;
    return check_in_timer_due_ms(&intake->check_in_timer);
}

/* When the filling batch is to be stored, if nothing changes. */
static int64_t commit_at_ms(const struct intake *intake, bool paused)
{
    const struct batch *batch = intake->filling;
    int64_t wait_ms = intake->state == INTAKE_OPEN ? intake->settings->batch_wait_ms : 0;
    int64_t at_ms;

    if (intake->committing || !has_work(intake))
        return NEVER;
    if (batch->urgent || is_heavy(batch) || batch_length(batch) == 0 ||
        intake->state == INTAKE_AT_LIMIT)
        return 0;
    if (wait_ms == 0 && !paused)
        wait_ms = MAX_UNPAUSED_WAIT_MS;
    at_ms = is_full(intake) ? 0 : batch->first_at_ms + wait_ms;
    /*
     * Hold the batch while every input has failed, so that a wrong option leaves no dead letters.
     */
    if (intake->early_stop.is_on)
        return paused ? MAX(at_ms, early_stop_holds_until_ms(&intake->early_stop)) : NEVER;
    return at_ms;
}

static int64_t idle_at_ms(const struct intake *intake, bool paused)
{
    if (!intake->settings->idle_exit_ms || intake->idle_since_ms == NEVER || !paused ||
        intake->committing || intake->state != INTAKE_OPEN)
        return NEVER;
    return intake->idle_since_ms + intake->settings->idle_exit_ms;
}

bool intake_wait(struct intake *intake, int fd, int64_t until_ms)
{
    struct pollfd input = {.fd = intake_has_room(intake) ? fd : -1, .events = POLLIN};
    bool readable = poll(&input, 1, 0) > 0;
    int64_t check_in_ms = check_in_at_ms(intake);
    int64_t commit_ms = commit_at_ms(intake, !readable);
    int64_t idle_ms = idle_at_ms(intake, !readable);
    int64_t now_ms = clock_ms();

    if (check_in_ms <= now_ms)
        start_check_in(intake);
    else if (commit_ms <= now_ms)
        start_commit(intake);
    else if (idle_ms <= now_ms)
        advance_state(intake, INTAKE_IDLE);
    until_ms = MIN(MIN(until_ms, check_in_ms), MIN(commit_ms, idle_ms));
    waiter_turn(&intake->waiter, input.fd, readable || until_ms <= now_ms ? 0 : until_ms - now_ms);
    return readable;
}

bool intake_finish(struct intake *intake, GError **error)
{
    intake_flush(intake);
    while (intake_is_busy(intake))
        intake_wait(intake, -1, NEVER);
    if (intake->state != INTAKE_BROKEN) {
        mapper_report(intake->mapper);
        report_summary(&intake->report, intake->early_stop.is_on ? intake->early_stop.cure : NULL);
    }
    return !intake->error || error_pass(error, &intake->error);
}

bool intake_had_bad_input(const struct intake *intake)
{
    return report_bad_inputs(&intake->report) > 0;
}
