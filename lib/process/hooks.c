#include "process/hooks.h"

#include "base/log.h"
#include "message/envelope.h"
#include "os/program.h"
#include "process/handler.h"
#include "process/judge.h"

#define EXIT_HANDLED 99

static void advance(struct hooks *hooks);

static const GPtrArray *commands_of(const struct hooks *hooks)
{
    const struct commands *commands = &hooks->worker->commands;

    return hooks->stage == HOOKS_BEFORE ? commands->before : commands->after;
}

static void finish(struct hooks *hooks, bool passed)
{
    hooks->finished(hooks->data, g_steal_pointer(&hooks->item), passed);
}

/* True if the item goes on to the next hook all the same. */
static bool judge_failure(struct hooks *hooks, const struct ending *ending)
{
    struct worker *worker = hooks->worker;
    char **argv = commands_of(hooks)->pdata[hooks->next];
    g_autofree char *error = g_strdup_printf(
        "--%s %s: %s", hooks->stage == HOOKS_BEFORE ? "before" : "after", argv[0], ending->error);
    g_autoptr(GError) unrunnable = NULL;

    if (ending->kind == ENDING_CANCELLED) {
        judge_release(worker, hooks->item);
    } else if (ending->kind == ENDING_EXITED && !program_check_env(argv[0], &unrunnable)) {
        judge_unstarted(worker, hooks->item, unrunnable);
    } else if (hooks->stage == HOOKS_BEFORE) {
        if (ending->kind == ENDING_EXITED && ending->code == EXIT_HANDLED)
            judge_done(worker, hooks->item);
        else
            judge_failed(worker, hooks->item, "attempts", error);
    } else if (worker->options->hook_failure == HOOK_FAILURE_DEAD) {
        judge_dead(worker, hooks->item, "hook", error);
    } else {
        log_about(item_subject(hooks->item), LOG_LEVEL_WARNING, "hook_failed",
                  "%s completes despite %.200s", item_message(hooks->item)->id, error);
        return true;
    }
    return false;
}

static void on_ended(void *data, const struct ending *ending)
{
    struct hooks *hooks = data;

    if (!ending->error || judge_failure(hooks, ending))
        hooks->next++;
    else
        finish(hooks, false);
    advance(hooks);
}

static bool start_hook(struct hooks *hooks)
{
    static const struct handler_events events = {.ended = on_ended};
    struct worker *worker = hooks->worker;
    g_auto(environment_t) environment = {0};
    g_autoptr(GError) error = NULL;
    struct handler *handler;

    if (!worker_may_go_on(worker)) {
        judge_release(worker, hooks->item);
        return false;
    }
    handler = handler_start(worker, commands_of(hooks)->pdata[hooks->next],
                            environment_of_message(&environment, &worker->commands, hooks->item),
                            &events, hooks, &error);
    if (!handler) {
        judge_unstarted(worker, hooks->item, error);
        return false;
    }
    envelope_append(handler->input.buffer, item_message(hooks->item));
    writer_finish(&handler->input);
    return true;
}

/* Go on until a hook is running, or no item is left. */
static void advance(struct hooks *hooks)
{
    for (;;) {
        if (!hooks->item) {
            hooks->item = item_pop(&hooks->waiting);
            hooks->next = 0;
        }
        if (!hooks->item)
            return;
        if (hooks->next == commands_of(hooks)->len)
            finish(hooks, true);
        else if (start_hook(hooks))
            return;
        else
            finish(hooks, false);
    }
}

void hooks_add(struct hooks *hooks, struct item *item)
{
    if (commands_of(hooks)->len == 0) {
        hooks->finished(hooks->data, item, true);
        return;
    }
    g_queue_push_tail_link(&hooks->waiting, &item->link);
    if (!hooks->item)
        advance(hooks);
}
