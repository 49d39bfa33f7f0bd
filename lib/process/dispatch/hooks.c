#include "process/dispatch/hooks.h"

#include "base/repeats.h"
#include "message/envelope.h"
#include "os/program.h"
#include "process/work/runs.h"

#define EXIT_HANDLED 99

void hooks_init(struct hooks *hooks, const struct context *context, enum hooks_stage stage)
{
    const struct commands *commands = context->commands;

    *hooks =
        (struct hooks){context, stage, stage == HOOKS_BEFORE ? commands->before : commands->after,
                       .passed = g_ptr_array_new()};
}

void hooks_clear(struct hooks *hooks)
{
    g_ptr_array_unref(hooks->passed);
}

void hooks_add(struct hooks *hooks, struct item *item)
{
    if (hooks->commands->len)
        item_push(&hooks->waiting, item);
    else
        g_ptr_array_add(hooks->passed, item);
}

/* Remove the first waiting item, which the hooks have finished with. */
static struct item *take_first(struct hooks *hooks)
{
    hooks->next = 0;
    return item_pop(&hooks->waiting);
}

static void judge_failure(struct hooks *hooks, const struct ending *ending)
{
    const struct context *context = hooks->context;
    const struct item *item = g_queue_peek_head(&hooks->waiting);
    char **argv = hooks->commands->pdata[hooks->next];
    g_autofree char *error = g_strdup_printf(
        "--%s %s: %s", hooks->stage == HOOKS_BEFORE ? "before" : "after", argv[0], ending->error);
    g_autoptr(GError) unrunnable = NULL;

    if (ending->kind == ENDING_CANCELLED) {
        judge_release(context->judge, take_first(hooks));
    } else if (ending->kind == ENDING_EXITED && !program_check_env(argv[0], &unrunnable)) {
        setup_fail_item(context->setup, take_first(hooks), unrunnable);
    } else if (hooks->stage == HOOKS_BEFORE) {
        if (ending->kind == ENDING_EXITED && ending->code == EXIT_HANDLED)
            judge_done(context->judge, take_first(hooks));
        else
            judge_failed(context->judge, take_first(hooks), "attempts", error);
    } else if (context->options->hook_failure == HOOK_FAILURE_DEAD) {
        judge_dead(context->judge, take_first(hooks), "hook", error);
    } else {
        repeats_about(item_subject(item), LOG_LEVEL_WARNING, "hook_failed",
                      "%s is done, although a hook failed: %.200s", item_message(item)->id, error);
        hooks->next++;
    }
}

static void on_ended(void *data, const struct ending *ending)
{
    struct hooks *hooks = data;

    hooks->running = NULL;
    if (ending->error)
        judge_failure(hooks, ending);
    else
        hooks->next++;
}

static void start_hook(struct hooks *hooks)
{
    static const struct handler_events events = {.ended = on_ended};
    const struct context *context = hooks->context;
    const struct item *item = g_queue_peek_head(&hooks->waiting);
    g_auto(environment_t) environment = {0};
    g_autoptr(GError) error = NULL;
    struct handler *handler = handler_start(
        context->handlers, hooks->commands->pdata[hooks->next],
        environment_of_message(&environment, context->commands, item), &events, hooks, &error);

    if (!handler) {
        setup_fail_item(context->setup, take_first(hooks), error);
        return;
    }
    hooks->running = handler;
    envelope_append(handler->input.buffer, item_message(item));
    writer_finish(&handler->input);
}

void hooks_step(struct hooks *hooks)
{
    while (hooks->waiting.length && !hooks->running) {
        if (hooks->next == hooks->commands->len)
            g_ptr_array_add(hooks->passed, take_first(hooks));
        else if (!hooks->context->turn->may_go_on ||
                 run_has_failed_before(g_queue_peek_head(&hooks->waiting)))
            judge_release(hooks->context->judge, take_first(hooks));
        else
            start_hook(hooks);
    }
}

void hooks_call_off(struct hooks *hooks, const struct bars *bars)
{
    struct judge *judge = hooks->context->judge;

    for (GList *link = hooks->waiting.head, *next; link; link = next) {
        next = link->next;
        if (!bars_is_called_off(bars, link->data))
            continue;
        if (link->prev) {
            g_queue_unlink(&hooks->waiting, link);
            judge_release(judge, link->data);
        } else if (hooks->running) {
            handler_cancel(hooks->running);
        } else {
            judge_release(judge, take_first(hooks));
        }
    }
    for (guint i = hooks->passed->len; i > 0; i--) {
        if (bars_is_called_off(bars, hooks->passed->pdata[i - 1]))
            judge_release(judge, g_ptr_array_steal_index(hooks->passed, i - 1));
    }
}
