/*
 * --sql: each job slot has its own connection, on which the statement's effects commit together
 * with the messages' outcomes. A batch is one transaction, unless agenda.h splits it.
 */
#include "base/repeats.h"
#include "os/async.h"
#include "process/dispatch/agenda.h"
#include "process/dispatch/ways.h"

struct applier {
    struct slot *slot;
    struct store *store;
    struct agenda agenda;
    bool cancelled;

    /* While a transaction runs, the other thread owns these, and the runs in `agenda.taken`. */
    struct worker_identity worker;
    GError *error;
    GError *unrunnable; /* the statement failed, and would fail for any message */
    size_t failed;      /* the index of the run that failed */
    bool sent;          /* the server was reachable when the transaction began */
    bool missed_object; /* an object was missing, perhaps in a routine and for this message only */
};

static void *open_applier(struct slot *slot)
{
    struct applier *applier = g_new0(struct applier, 1);

    applier->slot = slot;
    agenda_init(&applier->agenda, MAX(slot->context->options->batch.size, 1));
    return applier;
}

static void close_applier(void *state)
{
    struct applier *applier = state;

    g_clear_pointer(&applier->store, store_free);
    agenda_clear(&applier->agenda);
    g_free(applier);
}

static struct item *taken_item(const struct applier *applier, guint index)
{
    return ((struct sql_run *)applier->agenda.taken->pdata[index])->item;
}

static bool is_shared(const struct applier *applier)
{
    return applier->agenda.taken->len > 1;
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
    const GPtrArray *taken = applier->agenda.taken;

    applier->missed_object = false;
    applier->sent = store_connect(applier->store, &applier->error);
    if (applier->sent)
        store_apply(applier->store, &applier->worker, applier->slot->context->statement,
                    (struct statement_run **)taken->pdata, taken->len, &applier->failed,
                    &applier->error);
    if (error_is(applier->error, INBOX_ERROR_DATA) && !is_shared(applier))
        check_again(applier);
}

/*
 * One lost connection is probably the server's fault. After two in a row, the statement may be what
 * ends its session.
 */
static struct failure explain_interruption(const struct applier *applier)
{
    bool cut_off = applier->sent && !store_is_connected(applier->store);

    if (cut_off && taken_item(applier, 0)->leased->suspicion) /* a suspect runs alone */
        return (struct failure){FAILURE_CRASHED, .error = applier->error->message};
    return (struct failure){FAILURE_INTERRUPTED, .suspected = cut_off};
}

/*
 * After any error but the statement's own, the transaction may or may not have committed. Giving a
 * message back is right either way. If the message is done, the store skips that outcome. If it is
 * not, the outcome keeps the transaction from committing later.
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

static const struct failure cancellation = {.kind = FAILURE_CANCELLED};

static void report_failure(struct applier *applier, struct item *item,
                           const struct failure *failure)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();

    if (!agenda_stop_key(&applier->agenda, item))
        failure = &cancellation;
    if (failure->kind == FAILURE_INTERRUPTED)
        repeats_about(item_subject(item), LOG_LEVEL_WARNING, "statement_interrupted",
                      "the statement for %s was interrupted, and will be tried again: %s",
                      item_message(item)->id, applier->error->message);
    g_ptr_array_add(items, item);
    slot_report_failure(applier->slot, items, failure);
}

static void fail_waiting(struct applier *applier, const struct failure *failure)
{
    struct item *item;

    while ((item = agenda_pop(&applier->agenda)))
        report_failure(applier, item, failure);
}

static void fail_taken(struct applier *applier)
{
    struct failure failure = explain(applier);

    for (guint i = 0; i < applier->agenda.taken->len; i++)
        report_failure(applier, taken_item(applier, i), &failure);
    agenda_drop(&applier->agenda);
    /* The rest of the batch would fare no better. */
    if (!applier->sent || failure.kind == FAILURE_UNRUNNABLE || failure.kind == FAILURE_CANCELLED)
        fail_waiting(applier, &failure);
}

static void complete_taken(struct applier *applier)
{
    for (guint i = 0; i < applier->agenda.taken->len; i++) {
        taken_item(applier, i)->is_recorded = true;
        slot_report_verdict(applier->slot, taken_item(applier, i), NULL);
    }
    agenda_note_commit(&applier->agenda);
}

/* Whether the transaction was surely rolled back, for a cause that a smaller one may not meet. */
static bool may_split(const struct applier *applier)
{
    bool was_answered = applier->sent && store_is_connected(applier->store);

    return is_shared(applier) &&
           (error_is(applier->error, INBOX_ERROR_DATA) ||
            (error_is(applier->error, INBOX_ERROR_UNAVAILABLE) && was_answered));
}

static void on_applied(void *data);

static void begin_transaction(struct applier *applier)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();

    agenda_take(&applier->agenda, stopped);
    slot_report_failure(applier->slot, stopped, &cancellation);
    if (applier->agenda.taken->len)
        async_start(apply, on_applied, applier);
}

static void on_applied(void *data)
{
    struct applier *applier = data;

    if (!applier->error)
        complete_taken(applier);
    else if (may_split(applier))
        agenda_put_back(&applier->agenda, applier->failed);
    else
        fail_taken(applier);
    g_clear_error(&applier->error);
    g_clear_error(&applier->unrunnable);
    if (applier->cancelled) {
        fail_waiting(applier, &cancellation);
        g_clear_pointer(&applier->store, store_free);
    } else {
        begin_transaction(applier);
    }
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
    applier->cancelled = false;
    applier->worker = *context->worker;
    agenda_begin(&applier->agenda, items);
    begin_transaction(applier);
    return true;
}

static void cancel(void *state)
{
    struct applier *applier = state;

    if (!applier->agenda.taken->len)
        return;
    applier->cancelled = true;
    store_interrupt(applier->store);
}

static void call_off(void *state, const struct bars *bars)
{
    struct applier *applier = state;
    bool must_stop = false;

    if (applier->cancelled)
        return;
    for (guint i = 0; i < applier->agenda.taken->len; i++)
        must_stop |= slot_must_stop(bars, taken_item(applier, i));
    for (GList *link = applier->agenda.waiting.head; link; link = link->next)
        must_stop |= slot_must_stop(bars, ((struct sql_run *)link->data)->item);
    if (must_stop)
        cancel(applier);
}

const struct way way_sql = {.open = open_applier,
                            .close = close_applier,
                            .start = start,
                            .cancel = cancel,
                            .call_off = call_off};
