#include "process/apply.h"

#include "base/log.h"
#include "os/async.h"
#include "process/courier.h"
#include "process/judge.h"
#include "process/trace.h"

struct applier {
    struct worker *worker;
    struct store *store;
    struct item *item; /* NULL between statements */
    struct worker_identity holder;
    GString *envelope;
    GError *error;
    GError *unrunnable; /* it failed, and would for any message */
    bool sent;          /* the server was in reach when the statement began */
    bool missed_object; /* perhaps within a routine, and for this message alone */
    bool cancelled;
    void (*finished)(void *data);
    void *data;
};

struct applier *applier_new(struct worker *worker)
{
    struct applier *applier = g_new0(struct applier, 1);

    applier->worker = worker;
    return applier;
}

void applier_free(struct applier *applier)
{
    g_clear_pointer(&applier->store, store_free);
    g_free(applier);
}

/* A statement that no longer parses, as when its table has gone, is no message's fault. */
static void check_again(struct applier *applier)
{
    struct statement statement = applier->worker->statement;

    applier->missed_object = store_missed_object(applier->store);
    if (!store_check_statement(applier->store, &statement, &applier->unrunnable) &&
        !error_is(applier->unrunnable, INBOX_ERROR_SETUP))
        g_clear_error(&applier->unrunnable);
}

static void apply(void *data)
{
    struct applier *applier = data;
    struct outcome done = applier->item->outcome;

    done.step = OUTCOME_DONE;
    applier->sent = store_connect(applier->store, &applier->error);
    if (applier->sent)
        store_apply(applier->store, &applier->holder, &applier->worker->statement,
                    applier->envelope->str, &done, &applier->error);
    if (error_is(applier->error, INBOX_ERROR_DATA))
        check_again(applier);
}

/* Once is likely the server's fault. Twice in a row, the statement may be what ends its session. */
static void judge_interruption(struct applier *applier, struct item *item, const GError *error)
{
    struct worker *worker = applier->worker;
    bool cut_off = applier->sent && !store_is_connected(applier->store);

    if (cut_off && item->leased->suspicion) {
        judge_failed(worker, item, "crashed", error->message);
        return;
    }
    log_about(item_subject(item), LOG_LEVEL_WARNING, "statement_interrupted", "%s waits: %s",
              item_message(item)->id, error->message);
    judge_postpone(worker, item, worker->options->retry.delay_ms, cut_off, 0);
}

/*
 * After any error but the statement's own, it may have committed or not. Giving the message back
 * is right either way: that is skipped if it is done, and stops it from committing later if not.
 */
static void judge_error(struct applier *applier, struct item *item, const GError *error)
{
    struct worker *worker = applier->worker;

    if (applier->missed_object) {
        g_autoptr(GError) fault = NULL;

        error_set(&fault, INBOX_ERROR_SETUP, "--sql cannot be run: %s", error->message);
        judge_set_aside(worker, item, fault);
    } else if (error_is(error, INBOX_ERROR_DATA) && !applier->cancelled) {
        judge_failed(worker, item, "attempts", error->message);
    } else if (error_is(error, INBOX_ERROR_UNAVAILABLE) && !applier->cancelled) {
        judge_interruption(applier, item, error);
    } else {
        if (error_is(error, INBOX_ERROR_FENCED))
            worker_lose_lease(worker, error->message);
        else if (error_is(error, INBOX_ERROR_SETUP))
            worker_fail(worker, error);
        judge_release(worker, item);
    }
}

static void on_applied(void *data)
{
    struct applier *applier = data;
    struct item *item = g_steal_pointer(&applier->item);

    if (applier->unrunnable)
        judge_unstarted(applier->worker, item, applier->unrunnable);
    else if (applier->error)
        judge_error(applier, item, applier->error);
    else
        judge_applied(applier->worker, item);
    g_clear_error(&applier->error);
    g_clear_error(&applier->unrunnable);
    g_string_free(applier->envelope, true);
    if (applier->cancelled)
        g_clear_pointer(&applier->store, store_free);
    applier->finished(applier->data);
}

void applier_start(struct applier *applier, struct item *item, void (*finished)(void *data),
                   void *data)
{
    const struct process_options *options = applier->worker->options;

    if (!applier->store) {
        applier->store = store_new(options->db);
        store_set_deadline(applier->store, options->timeout_ms);
        if (process_is_service(options))
            store_outlast(applier->store);
    }
    applier->item = item;
    applier->holder = *courier_holder(applier->worker->courier);
    applier->cancelled = applier->missed_object = false;
    applier->finished = finished;
    applier->data = data;
    applier->envelope = g_string_new(NULL);
    trace_append_envelope(applier->envelope, item);
    g_string_truncate(applier->envelope, applier->envelope->len - 1);
    async_start(apply, on_applied, applier);
}

void applier_cancel(struct applier *applier)
{
    if (!applier->item)
        return;
    applier->cancelled = true;
    store_interrupt(applier->store);
}
