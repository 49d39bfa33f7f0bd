#include "process/dispatch/slot.h"

#include "base/repeats.h"
#include "process/work/permits.h"
#include "process/work/runs.h"
#include "process/work/sends.h"

#include <sysexits.h>

void slot_init(struct slot *slot, const struct context *context, const struct way *way)
{
    *slot = (struct slot){.context = context, .way = way};
    hooks_init(&slot->before, context, HOOKS_BEFORE);
    hooks_init(&slot->after, context, HOOKS_AFTER);
    slot->state = way->open(slot);
}

void slot_clear(struct slot *slot)
{
    slot->way->close(slot->state);
    hooks_clear(&slot->before);
    hooks_clear(&slot->after);
}

void slot_add(struct slot *slot, struct item *item, int64_t now_ms)
{
    item->slotted_ms = now_ms;
    trace_begin(slot->context->tracer, &item, 1);
    hooks_add(&slot->before, item);
}

void slot_add_group(struct slot *slot, struct group *group, int64_t now_ms)
{
    struct item **items = (struct item **)group->items->pdata;

    slot->has_group = true;
    slot->mode = group->mode;
    slot->trial = group->trial;
    if (slot->context->options->batch.size)
        trace_begin(slot->context->tracer, items, group->items->len);
    for (guint i = 0; i < group->items->len; i++)
        slot_add(slot, items[i], now_ms);
    group_free(group);
}

/* The work is done, so a result that is too long is no reason to do it again. */
void slot_keep_result(struct item *item, const struct verdict *verdict)
{
    struct span result = verdict->result;

    if (!result.data)
        return;
    g_clear_pointer(&item->outcome.result, g_free);
    if (result.length <= VERDICT_MAX_RESULT)
        item->outcome.result = g_strdelimit(g_strndup(result.data, result.length), "\r", ' ');
    else
        repeats_about(item_subject(item), LOG_LEVEL_WARNING, "result_dropped",
                      "the result of %s is not kept, since it is longer than 64 KiB",
                      item_message(item)->id);
}

/* False if a transport's exit status says that the fault is not in any message. */
static bool check_transport_exit(int code, GError **error)
{
    if (code == EX_UNAVAILABLE)
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "the URL of --to is unreachable");
    return (code != EX_USAGE && code != EX_CONFIG) ||
           error_set(error, code == EX_USAGE ? INBOX_ERROR_USAGE : INBOX_ERROR_SETUP,
                     "the transport cannot publish to the URL of --to");
}

bool slot_blames_setup(const struct context *context, const struct ending *ending, bool is_early)
{
    g_autoptr(GError) error = NULL;
    bool is_fatal = false;

    if (ending->kind != ENDING_EXITED)
        return false;
    if (context->options->to_url && !check_transport_exit(ending->code, &error))
        is_fatal = ending->code != EX_UNAVAILABLE && is_early && !context->blame->answers;
    else if (commands_check_exit(context->commands, NULL, ending->code, &error))
        return false;
    if (is_fatal)
        trouble_fail(context->trouble, error);
    else
        setup_fail(context->setup, error);
    return true;
}

void slot_report_verdict(struct slot *slot, struct item *item, const struct verdict *verdict)
{
    static const struct verdict done = {.outcome = VERDICT_DONE};

    slot->running--;
    if (!run_hears(item)) {
        judge_release(slot->context->judge, item);
        return;
    }
    if (verdict)
        slot_keep_result(item, verdict);
    if (!judge_verdict(slot->context->judge, item, verdict ? verdict : &done))
        return;
    run_note_attempt(item, true);
    blame_note_success(slot->context->blame);
    hooks_add(&slot->after, item);
}

/* Judge a failure that needs no trial, because either this item alone caused it or no item did. */
static void judge_alone(const struct context *context, struct item *item,
                        const struct failure *failure)
{
    switch (failure->kind) {
    case FAILURE_CANCELLED:
        judge_release(context->judge, item);
        break;
    case FAILURE_UNRUNNABLE:
        setup_fail_item(context->setup, item, failure->cause);
        break;
    case FAILURE_SET_ASIDE:
        setup_set_aside(context->setup, item, failure->cause);
        break;
    case FAILURE_INTERRUPTED:
        judge_postpone(context->judge, item, context->options->retry.delay_ms, failure->suspected,
                       0);
        break;
    case FAILURE_FAILED:
        judge_failed(context->judge, item, "attempts", failure->error);
        break;
    case FAILURE_CRASHED:
        judge_failed(context->judge, item, "crashed", failure->error);
        break;
    case FAILURE_REJECTED:
        judge_dead(context->judge, item, "rejected", failure->error);
        break;
    }
}

/* An item whose key failed earlier in the batch was meant to be skipped, so it is not a suspect. */
static void release_followers(struct slot *slot, GPtrArray *items)
{
    guint kept = 0;

    for (guint i = 0; i < items->len; i++) {
        if (run_has_failed_before(items->pdata[i]))
            judge_release(slot->context->judge, items->pdata[i]);
        else
            items->pdata[kept++] = items->pdata[i];
    }
    g_ptr_array_set_size(items, (int)kept);
}

void slot_report_failure(struct slot *slot, GPtrArray *items, const struct failure *failure)
{
    bool has_a_culprit = failure->kind >= FAILURE_FAILED;

    slot->running -= items->len;
    release_followers(slot, items);
    if (items->len == 0)
        return;
    if (has_a_culprit && failure->had_company) {
        repeats_warn("group_failed",
                     "the handler failed with %u messages unanswered, which will run again in "
                     "smaller groups: %.200s",
                     items->len, failure->error);
        blame_suspects(slot->context->blame, items, g_steal_pointer(&slot->trial));
        return;
    }
    for (guint i = 0; i < items->len; i++)
        judge_alone(slot->context, items->pdata[i], failure);
    blame_report(slot->context->blame, g_steal_pointer(&slot->trial), has_a_culprit);
}

void slot_report_recall(struct slot *slot, struct item *item)
{
    slot->running--;
    item->started_us = 0;
    if (!slot->has_group) /* in a group, its span may be that of an earlier attempt */
        trace_discard(item);
    item_push(&slot->recalled, item);
}

void slot_report_shared_sends(struct slot *slot, struct sends *sends)
{
    slot->shared = sends;
}

static void set_started(const struct slot *slot, const GPtrArray *items)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t now_ms = clock_ms();

    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];

        item->started_us = now_us;
        if (!slot->way->pipelining)
            permit_note_start(item, now_ms);
    }
}

/* Give the way the items that have passed the --before hooks. */
static void start(struct slot *slot)
{
    GPtrArray *items = slot->before.passed;
    bool may_go_on = slot->context->turn->may_go_on;
    g_autoptr(GError) error = NULL;

    slot->running += items->len;
    slot->started = items->len;
    if (may_go_on && slot->way->start(slot->state, items, &error)) {
        set_started(slot, items);
    } else if (may_go_on && !error) {
        slot->running -= items->len;
        return;
    } else {
        slot_report_failure(
            slot, items,
            &(struct failure){error ? FAILURE_UNRUNNABLE : FAILURE_CANCELLED, .cause = error});
    }
    g_ptr_array_set_size(items, 0);
}

/* Sends that belong to a whole batch are stored with all of its completions, or with none. */
static void complete(struct slot *slot)
{
    const struct context *context = slot->context;
    GPtrArray *items = slot->after.passed;
    bool shares = slot->shared;

    if (shares && items->len < slot->started) {
        struct group *again = group_new(WINDOW_FORCED);

        g_ptr_array_extend(again->items, items, NULL, NULL);
        g_ptr_array_set_size(items, 0);
        judge_again(context->judge, again);
        return;
    }
    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];

        item->outcome.bound = shares && i + 1 < items->len;
        if (shares && !item->outcome.bound)
            sends_merge(&item->sends, g_steal_pointer(&slot->shared));
        setup_note_success(context->setup, item);
        judge_done(context->judge, item);
    }
    g_ptr_array_set_size(items, 0);
}

/* Unless the way pipelines, the items of a group pass each stage together. */
static bool may_pass(const struct slot *slot, const struct hooks *hooks)
{
    return hooks->passed->len && (slot->way->pipelining || !hooks->waiting.length);
}

void slot_step(struct slot *slot)
{
    hooks_step(&slot->before);
    if (may_pass(slot, &slot->before))
        start(slot);
    if (slot->trial && !hooks_load(&slot->before) && !slot->running)
        blame_report(slot->context->blame, g_steal_pointer(&slot->trial), false);
    hooks_step(&slot->after);
    if (may_pass(slot, &slot->after))
        complete(slot);
    if (slot_load(slot) == 0) {
        slot->has_group = false;
        g_clear_pointer(&slot->shared, sends_free);
    }
    if (slot->way->pipelining)
        slot->way->pipelining->step(slot->state);
}

void slot_call_off(struct slot *slot, const struct bars *bars)
{
    hooks_call_off(&slot->before, bars);
    if (slot->running && slot->way->call_off)
        slot->way->call_off(slot->state, bars);
    hooks_call_off(&slot->after, bars);
}

bool slot_must_stop(const struct bars *bars, const struct item *item)
{
    if (!bars_is_called_off(bars, item))
        return false;
    repeats_about(item_subject(item), LOG_LEVEL_WARNING, "called_off",
                  "stopping the handler of %s, which was cancelled or erased",
                  item_message(item)->id);
    return true;
}
