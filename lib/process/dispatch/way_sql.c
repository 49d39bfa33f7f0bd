/* --sql: a job slot's own connection, on which a statement and its message commit together. */
#include "base/repeats.h"
#include "os/async.h"
#include "process/dispatch/ways.h"

struct applier {
    struct slot *slot;
    struct store *store;
    struct item *item; /* NULL between statements */
    bool cancelled;

    /* The other thread's, while the statement runs. */
    struct worker_identity worker;
    struct outcome done;
    GString *envelope;
    GError *error;
    GError *unrunnable; /* it failed, and would for any message */
    bool sent;          /* the server was in reach when the statement began */
    bool missed_object; /* perhaps within a routine, and for this message alone */
};

static void *open_applier(struct slot *slot)
{
    struct applier *applier = g_new0(struct applier, 1);

    applier->slot = slot;
    return applier;
}

static void close_applier(void *state)
{
    struct applier *applier = state;

    g_clear_pointer(&applier->store, store_free);
    g_free(applier);
}

/* A statement that no longer parses, as when its table has gone, is no message's fault. */
static void check_again(struct applier *applier)
{
    struct statement statement = *applier->slot->context->statement;

    applier->missed_object = store_missed_object(applier->store);
    if (!store_check_statement(applier->store, &statement, &applier->unrunnable) &&
        !error_is(applier->unrunnable, INBOX_ERROR_SETUP))
        g_clear_error(&applier->unrunnable);
}

static void apply(void *data)
{
    struct applier *applier = data;

    applier->sent = store_connect(applier->store, &applier->error);
    if (applier->sent)
        store_apply(applier->store, &applier->worker, applier->slot->context->statement,
                    applier->envelope->str, &applier->done, &applier->error);
    if (error_is(applier->error, INBOX_ERROR_DATA))
        check_again(applier);
}

/* Once is likely the server's fault. Twice in a row, the statement may be what ends its session. */
static struct failure explain_interruption(const struct applier *applier)
{
    const struct item *item = applier->item;
    bool cut_off = applier->sent && !store_is_connected(applier->store);

    if (cut_off && item->leased->suspicion)
        return (struct failure){FAILURE_CRASHED, .error = applier->error->message};
    repeats_about(item_subject(item), LOG_LEVEL_WARNING, "statement_interrupted", "%s waits: %s",
                  item_message(item)->id, applier->error->message);
    return (struct failure){FAILURE_INTERRUPTED, .suspected = cut_off};
}

/*
 * After any error but the statement's own, it may have committed or not. Giving the message back
 * is right either way: that is skipped if it is done, and stops it from committing later if not.
 */
static struct failure explain(struct applier *applier)
{
    struct trouble *trouble = applier->slot->context->trouble;
    const GError *error = applier->error;

    if (applier->unrunnable)
        return (struct failure){FAILURE_UNRUNNABLE, .cause = applier->unrunnable};
    if (applier->missed_object) {
        error_set(&applier->unrunnable, INBOX_ERROR_SETUP, "--sql cannot be run: %s",
                  error->message);
        return (struct failure){FAILURE_SET_ASIDE, .cause = applier->unrunnable};
    }
    if (error_is(error, INBOX_ERROR_DATA) && !applier->cancelled)
        return (struct failure){FAILURE_FAILED, .error = error->message};
    if (error_is(error, INBOX_ERROR_UNAVAILABLE) && !applier->cancelled)
        return explain_interruption(applier);
    if (error_is(error, INBOX_ERROR_FENCED))
        trouble_lose_lease(trouble, error->message);
    else if (error_is(error, INBOX_ERROR_SETUP))
        trouble_fail(trouble, error);
    return (struct failure){.kind = FAILURE_CANCELLED};
}

static void on_applied(void *data)
{
    struct applier *applier = data;

    if (applier->error) {
        g_autoptr(GPtrArray) items = g_ptr_array_new();
        struct failure failure = explain(applier);

        g_ptr_array_add(items, applier->item);
        slot_report_failure(applier->slot, items, &failure);
    } else {
        applier->item->is_recorded = true;
        slot_report_verdict(applier->slot, applier->item, NULL);
    }
    applier->item = NULL;
    g_clear_error(&applier->error);
    g_clear_error(&applier->unrunnable);
    g_string_free(applier->envelope, true);
    if (applier->cancelled)
        g_clear_pointer(&applier->store, store_free);
}

static bool start(void *state, const GPtrArray *items, G_GNUC_UNUSED GError **error)
{
    struct applier *applier = state;
    const struct context *context = applier->slot->context;

    if (!applier->store) {
        applier->store = store_new(context->options->db);
        store_set_deadline(applier->store, context->options->timeout_ms);
        if (process_is_service(context->options))
            store_outlast(applier->store);
    }
    applier->item = items->pdata[0];
    applier->cancelled = applier->missed_object = false;
    applier->worker = *context->worker;
    applier->done = applier->item->outcome;
    applier->done.step = OUTCOME_DONE;
    applier->envelope = g_string_new(NULL);
    trace_append_envelope(applier->envelope, applier->item);
    g_string_truncate(applier->envelope, applier->envelope->len - 1);
    async_start(apply, on_applied, applier);
    return true;
}

static void cancel(void *state)
{
    struct applier *applier = state;

    if (!applier->item)
        return;
    applier->cancelled = true;
    store_interrupt(applier->store);
}

static void call_off(void *state, const struct bars *bars)
{
    struct applier *applier = state;

    if (!applier->cancelled && slot_must_stop(bars, applier->item))
        cancel(applier);
}

const struct way way_sql = {.open = open_applier,
                            .close = close_applier,
                            .start = start,
                            .cancel = cancel,
                            .call_off = call_off};
