/*
 * --to with an HTTP URL: one process of the transport serves every slot, and has at most one
 * message from each slot at a time. If that process dies, each unanswered message gets a private
 * process for its next attempt, so that a failure counts only against the message that kills the
 * process.
 */
#include "base/repeats.h"
#include "process/dispatch/ways.h"

/*
 * The transport enforces --timeout for each message. If it stays silent for this much longer, the
 * transport itself is at fault.
 */
#define SILENCE_MS 5000

struct pool {
    const struct context *context;
    struct process *process; /* the process that takes new messages, if there is one */
    bool has_begun;
    GStringChunk *arena;
};

struct process {
    struct pool *pool;
    struct handler *handler;
    GHashTable *seats; /* of the unanswered messages, by seq */
    bool is_private;
};

/* A slot, and the message that it has with the transport. */
struct seat {
    struct slot *slot;
    struct item *item;
    struct process *process;
    bool is_called_off;
};

static void *open_pool(const struct context *context)
{
    struct pool *pool = g_new(struct pool, 1);

    *pool = (struct pool){context, .arena = g_string_chunk_new(256)};
    return pool;
}

static void close_pool(void *shared)
{
    struct pool *pool = shared;

    g_string_chunk_free(pool->arena);
    g_free(pool);
}

static void *open_seat(struct slot *slot)
{
    struct seat *seat = g_new0(struct seat, 1);

    seat->slot = slot;
    return seat;
}

static void restart_clock(struct process *process)
{
    int64_t timeout_ms = process->pool->context->options->timeout_ms;

    handler_set_clock(process->handler, timeout_ms ? timeout_ms + SILENCE_MS : 0);
}

static void report_failure(struct seat *seat, const struct failure *failure)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();

    g_ptr_array_add(items, g_steal_pointer(&seat->item));
    slot_report_failure(seat->slot, items, failure);
}

static bool apply(struct process *process, const struct verdict *verdict, GError **error)
{
    struct seat *seat = g_hash_table_lookup(process->seats, &verdict->seq);

    if (!seat || verdict->outcome == VERDICT_SEND)
        return error_set(error, INBOX_ERROR_DATA, "its seq is not that of an unanswered message");
    g_hash_table_remove(process->seats, &verdict->seq);
    if (seat->is_called_off && verdict->outcome != VERDICT_DONE)
        report_failure(seat, &(struct failure){.kind = FAILURE_CANCELLED});
    else
        slot_report_verdict(seat->slot, g_steal_pointer(&seat->item), verdict);
    restart_clock(process);
    return true;
}

static void on_line(void *data, struct span line)
{
    struct process *process = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *complaint = NULL;
    struct verdict verdict;

    if (!verdict_parse(line, process->pool->arena, &verdict, &error) ||
        !apply(process, &verdict, &error)) {
        complaint = verdict_complaint(line, error);
        handler_condemn(process->handler, "%s", complaint);
    }
    g_string_chunk_clear(process->pool->arena);
}

static struct failure explain(struct process *process, const GList *seats,
                              const struct ending *ending)
{
    const struct context *context = process->pool->context;
    const struct item *item = seats ? ((const struct seat *)seats->data)->item : NULL;
    const char *error = ending->error ? ending->error : "the transport exited without a verdict";
    /* A transport that exits with no message can only have refused its URL as it started. */
    bool is_early = !item || item->outcome.serial == 1;

    if (ending->kind == ENDING_CANCELLED || slot_blames_setup(context, ending, is_early) ||
        context->turn->is_stopping || !item)
        return (struct failure){.kind = FAILURE_CANCELLED};
    if (process->is_private)
        return (struct failure){FAILURE_CRASHED, .error = error};
    repeats_warn(
        "group_failed",
        "the transport failed with %u messages unanswered, which will run again separately: %.200s",
        g_hash_table_size(process->seats), error);
    return (struct failure){FAILURE_INTERRUPTED, .suspected = true};
}

static void on_ended(void *data, const struct ending *ending)
{
    struct process *process = data;
    g_autoptr(GList) seats = g_hash_table_get_values(process->seats);
    struct failure failure = explain(process, seats, ending);

    for (const GList *link = seats; link; link = link->next)
        report_failure(link->data, &failure);
    if (process->pool->process == process)
        process->pool->process = NULL;
    g_hash_table_unref(process->seats);
    g_free(process);
}

static struct process *start_process(struct pool *pool, GError **error)
{
    static const struct handler_events events = {on_line, on_ended};
    const struct context *context = pool->context;
    g_autofree char **argv = commands_argv(context->commands, NULL, error);
    g_auto(environment_t) environment = {0};
    char **envp = environment_of_stream(&environment, context->commands);
    g_autofree struct process *process = g_new0(struct process, 1);

    if (argv)
        process->handler = handler_start(context->handlers, argv, envp, &events, process, error);
    if (!process->handler)
        return NULL;
    process->pool = pool;
    process->seats = g_hash_table_new(g_int64_hash, g_int64_equal);
    return g_steal_pointer(&process);
}

static struct process *shared_process(struct pool *pool, GError **error)
{
    const struct handler *handler = pool->process ? pool->process->handler : NULL;

    if (!handler || handler->fault || handler->cancelled)
        pool->process = start_process(pool, error);
    return pool->process;
}

static bool start(void *state, const GPtrArray *items, GError **error)
{
    struct seat *seat = state;
    struct pool *pool = seat->slot->context->shared;
    struct item *item = items->pdata[0];
    bool is_suspect = item->leased->suspicion;
    struct process *process = is_suspect ? start_process(pool, error) : shared_process(pool, error);

    if (!process)
        return false;
    if (g_hash_table_size(process->seats) == 0)
        restart_clock(process);
    *seat = (struct seat){seat->slot, item, process, .is_called_off = false};
    g_hash_table_insert(process->seats, &item->outcome.seq, seat);
    trace_append_envelope(process->handler->input.buffer, item);
    process->is_private = is_suspect;
    if (is_suspect)
        writer_finish(&process->handler->input);
    return true;
}

/* The shared transport breaks off just this item's request, and still gives a verdict for it. */
static void call_off(void *state, const struct bars *bars)
{
    struct seat *seat = state;

    if (seat->is_called_off || !slot_must_stop(bars, seat->item))
        return;
    seat->is_called_off = true;
    if (seat->process->is_private)
        handler_cancel(seat->process->handler);
    else
        g_string_append_printf(seat->process->handler->input.buffer,
                               VERDICT_CALL_OFF "%" G_GINT64_FORMAT "}\n", seat->item->outcome.seq);
}

/* What all the slots were given in this turn goes in one write. */
static void end_turn(void *shared)
{
    struct pool *pool = shared;
    /* The first process starts with the worker, so that a wrong URL is reported at once. */
    struct process *process = pool->has_begun ? pool->process : shared_process(pool, NULL);

    pool->has_begun = true;
    if (!process)
        return;
    writer_flush(&process->handler->input);
    if (g_hash_table_size(process->seats))
        return;
    if (pool->context->turn->is_ending) {
        handler_set_clock(process->handler, SILENCE_MS);
        writer_finish(&process->handler->input);
        pool->process = NULL;
    } else {
        handler_set_clock(process->handler, 0);
    }
}

static const struct sharing sharing = {open_pool, close_pool, end_turn};

const struct way way_shared = {
    .open = open_seat, .close = g_free, .start = start, .call_off = call_off, .sharing = &sharing};
