/* One process per message or batch. Its verdicts, or else its exit status, apply when it ends. */
#include "message/envelope.h"
#include "process/dispatch/answers.h"
#include "process/dispatch/ways.h"

struct run {
    struct slot *slot;
    GPtrArray *items;
    struct handler *handler;
    struct answers answers;
};

static void *open_run(struct slot *slot)
{
    struct run *run = g_new(struct run, 1);

    *run = (struct run){slot, .items = g_ptr_array_new()};
    return run;
}

static void close_run(void *state)
{
    struct run *run = state;

    g_ptr_array_unref(run->items);
    g_free(run);
}

static void on_line(void *data, struct span line)
{
    struct run *run = data;

    if (!answers_read(&run->answers, line))
        handler_condemn(run->handler, "%s", run->answers.fault);
}

/* What the ending means for the items that have no verdict. This may set `*unrunnable`. */
static struct failure explain(const struct run *run, const struct ending *ending,
                              GError **unrunnable)
{
    const struct context *context = run->slot->context;
    const struct item *first = run->items->pdata[0];
    const char *fault = run->answers.fault;
    bool exited = ending->kind == ENDING_EXITED;

    if (ending->kind == ENDING_CANCELLED)
        return (struct failure){.kind = FAILURE_CANCELLED};
    if (exited && !commands_check_exit(context->commands, first->handler, ending->code, unrunnable))
        return (struct failure){FAILURE_UNRUNNABLE, .cause = *unrunnable};
    return (struct failure){
        !fault && exited && context->options->dead_codes[ending->code] ? FAILURE_REJECTED
                                                                       : FAILURE_FAILED,
        .error = fault ? fault : ending->error,
        .had_company = run->items->len > 1,
    };
}

static void on_ended(void *data, const struct ending *ending)
{
    struct run *run = data;
    struct answers *answers = &run->answers;
    bool is_heard = ending->kind != ENDING_CANCELLED && !answers->fault;
    g_autoptr(GError) unrunnable = NULL;
    struct failure failure = explain(run, ending, &unrunnable);
    g_autoptr(GPtrArray) unanswered = g_ptr_array_new();

    for (guint i = 0; i < run->items->len; i++) {
        const struct verdict *verdict = answers->verdicts[i].seq ? &answers->verdicts[i] : NULL;

        if (is_heard && (verdict || !ending->error))
            slot_report_verdict(run->slot, run->items->pdata[i], verdict);
        else
            g_ptr_array_add(unanswered, run->items->pdata[i]);
    }
    slot_report_failure(run->slot, unanswered, &failure);
    slot_report_shared_sends(run->slot, g_steal_pointer(&answers->shared));
    answers_clear(answers);
    g_ptr_array_set_size(run->items, 0);
}

static void append_input(GString *input, const struct process_options *options,
                         const struct message *message)
{
    struct span body = message->payload;

    if (options->stdin_form == STDIN_ENVELOPE) {
        envelope_append(input, message);
        return;
    }
    span_append(input, body);
    if (options->batch.size && (body.length == 0 || body.data[body.length - 1] != '\n'))
        g_string_append_c(input, '\n');
}

static bool start(void *state, const GPtrArray *items, GError **error)
{
    static const struct handler_events events = {on_line, on_ended};
    struct run *run = state;
    const struct context *context = run->slot->context;
    const struct item *first = items->pdata[0];
    g_autofree char **argv = commands_argv(context->commands, first->handler, error);
    g_auto(environment_t) environment = {0};
    char **envp =
        context->options->batch.size
            ? environment_of_batch(&environment, context->commands, items, run->slot->mode)
            : environment_of_message(&environment, context->commands, first);

    run->handler = argv ? handler_start(context->handlers, argv, envp, &events, run, error) : NULL;
    if (!run->handler)
        return false;
    for (guint i = 0; i < items->len; i++) {
        g_ptr_array_add(run->items, items->pdata[i]);
        append_input(run->handler->input.buffer, context->options, item_message(items->pdata[i]));
    }
    answers_init(&run->answers, run->items, context->options->inbox);
    writer_finish(&run->handler->input);
    return true;
}

static void call_off(void *state, const struct bars *bars)
{
    struct run *run = state;

    for (guint i = 0; i < run->items->len && !run->handler->cancelled; i++) {
        if (slot_must_stop(bars, run->items->pdata[i]))
            handler_cancel(run->handler);
    }
}

const struct way way_process = {
    .open = open_run, .close = close_run, .start = start, .call_off = call_off};
