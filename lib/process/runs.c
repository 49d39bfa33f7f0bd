#include "process/runs.h"

#include "message/envelope.h"
#include "process/answers.h"
#include "process/apply.h"
#include "process/blame.h"
#include "process/demand.h"
#include "process/hooks.h"
#include "process/judge.h"
#include "process/sends.h"
#include "process/trace.h"

enum stage {
    STAGE_FREE,
    STAGE_BEFORE,
    STAGE_ACTING,
    STAGE_AFTER,
};

struct run {
    struct worker *worker;
    enum stage stage;
    struct group *group;
    GPtrArray *passed; /* the items that came through the hooks of this stage */
    struct hooks before;
    struct hooks after;
    struct handler *handler; /* while its process runs */
    struct answers answers;
    struct applier *applier; /* for --sql */
};

struct runs {
    struct worker *worker;
    int64_t busy;
    struct run slots[];
};

static void on_hooks_finished(void *data, struct item *item, bool passed)
{
    struct run *run = data;

    if (passed)
        g_ptr_array_add(run->passed, item);
}

struct runs *runs_new(struct worker *worker)
{
    size_t jobs = (size_t)worker->options->jobs;
    struct runs *runs = g_malloc0(sizeof *runs + jobs * sizeof *runs->slots);

    runs->worker = worker;
    for (struct run *run = runs->slots; run < runs->slots + jobs; run++) {
        run->worker = worker;
        run->passed = g_ptr_array_new();
        run->before = (struct hooks){worker, HOOKS_BEFORE, on_hooks_finished, .data = run};
        run->after = (struct hooks){worker, HOOKS_AFTER, on_hooks_finished, .data = run};
        run->applier = worker->options->sql ? applier_new(worker) : NULL;
    }
    return runs;
}

void runs_free(struct runs *runs)
{
    for (int64_t i = 0; i < runs->worker->options->jobs; i++) {
        g_ptr_array_unref(runs->slots[i].passed);
        g_clear_pointer(&runs->slots[i].applier, applier_free);
    }
    g_free(runs);
}

static void begin_after(struct run *run, const GPtrArray *succeeded)
{
    run->stage = STAGE_AFTER;
    for (guint i = 0; i < succeeded->len; i++)
        hooks_add(&run->after, succeeded->pdata[i]);
}

static void on_line(void *data, struct span line)
{
    struct run *run = data;

    if (!answers_read(&run->answers, line))
        handler_condemn(run->handler, "%s", run->answers.fault);
}

static void on_ended(void *data, const struct ending *ending)
{
    struct run *run = data;
    g_autoptr(GPtrArray) succeeded = g_ptr_array_sized_new(run->group->items->len);

    answers_apply(&run->answers, ending, succeeded);
    begin_after(run, succeeded);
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

static bool start_process(struct run *run, GError **error)
{
    static const struct handler_events events = {on_line, on_ended};
    struct worker *worker = run->worker;
    const GPtrArray *items = run->group->items;
    const struct item *first = items->pdata[0];
    g_autofree char **argv = commands_argv(&worker->commands, first->handler, error);
    g_auto(environment_t) environment = {0};
    char **envp = worker->options->batch.size
                      ? environment_of_batch(&environment, &worker->commands, run->group)
                      : environment_of_message(&environment, &worker->commands, first);
    struct handler *handler = argv ? handler_start(worker, argv, envp, &events, run, error) : NULL;

    if (!handler)
        return false;
    run->handler = handler;
    answers_init(&run->answers, worker, run->group);
    for (guint i = 0; i < items->len; i++)
        append_input(handler->input.buffer, worker->options, item_message(items->pdata[i]));
    writer_finish(&handler->input);
    return true;
}

static void on_applied(void *data)
{
    ((struct run *)data)->stage = STAGE_AFTER;
}

/* The group does not run, for `error` or else because the worker is giving everything back. */
static void abandon(struct run *run, const GError *error)
{
    for (guint i = 0; i < run->group->items->len; i++) {
        if (error)
            judge_unstarted(run->worker, run->group->items->pdata[i], error);
        else
            judge_release(run->worker, run->group->items->pdata[i]);
    }
    blame_report(run->worker, run->group->trial, false);
    run->stage = STAGE_AFTER;
}

static void act(struct run *run)
{
    struct worker *worker = run->worker;
    GPtrArray *items = run->group->items;
    g_autoptr(GError) error = NULL;
    int64_t now_us = g_get_monotonic_time();

    run->stage = STAGE_ACTING;
    if (items->len == 0 || !worker_may_go_on(worker) ||
        (!worker->options->to && !run->applier && !start_process(run, &error))) {
        abandon(run, error);
        return;
    }
    for (guint i = 0; i < items->len; i++)
        ((struct item *)items->pdata[i])->started_us = now_us;
    if (run->applier) {
        applier_start(run->applier, items->pdata[0], on_applied, run);
    } else if (worker->options->to) {
        struct item *item = items->pdata[0];

        sends_forward(&item->sends, item_message(item), worker->options->to_inbox,
                      trace_parent(item));
        begin_after(run, items);
    }
}

/* Sends that belong to a whole batch are stored with all of its completions, or with none. */
static void conclude(struct run *run)
{
    GPtrArray *passed = run->passed;
    bool shared = run->answers.shared && passed->len;

    if (shared && passed->len < run->group->items->len) {
        struct group *again = group_new(WINDOW_FORCED);

        g_ptr_array_extend(again->items, passed, NULL, NULL);
        judge_again(run->worker, again);
        return;
    }
    for (guint i = 0; i < passed->len; i++) {
        struct item *item = passed->pdata[i];

        item->outcome.bound = shared && i + 1 < passed->len;
        if (shared && !item->outcome.bound)
            sends_merge(&item->sends, g_steal_pointer(&run->answers.shared));
        judge_done(run->worker, item);
    }
}

static void advance(struct runs *runs, struct run *run)
{
    if (run->stage == STAGE_BEFORE && hooks_load(&run->before) == 0) {
        GPtrArray *all = run->group->items;

        run->group->items = run->passed;
        run->passed = all;
        g_ptr_array_set_size(run->passed, 0);
        act(run);
    }
    if (run->stage == STAGE_AFTER && hooks_load(&run->after) == 0) {
        conclude(run);
        answers_clear(&run->answers);
        g_clear_pointer(&run->group, group_free);
        g_ptr_array_set_size(run->passed, 0);
        run->stage = STAGE_FREE;
        runs->busy--;
    }
}

static struct group *take_group(struct worker *worker, bool forced)
{
    int64_t room = rate_room(&worker->rate, worker->now_ms);
    struct group *group = backlog_take_group(&worker->backlog, room, worker->now_ms, forced);
    struct item *item = group || room < 1 ? NULL : backlog_take_single(&worker->backlog);

    if (item) {
        group = group_new(WINDOW_SIZE);
        g_ptr_array_add(group->items, item);
    }
    if (group)
        rate_spend(&worker->rate, group->items->len, clock_ms());
    return group;
}

static void begin(struct runs *runs, struct run *run, struct group *group)
{
    runs->busy++;
    run->stage = STAGE_BEFORE;
    run->group = group;
    trace_begin(runs->worker->tracer, (struct item **)group->items->pdata, group->items->len);
    for (guint i = 0; i < group->items->len; i++)
        hooks_add(&run->before, group->items->pdata[i]);
    advance(runs, run);
}

static void fill(struct runs *runs, bool forced)
{
    struct worker *worker = runs->worker;

    for (struct run *run = runs->slots; runs_have_room(runs) && worker_may_start(worker);) {
        struct group *group = take_group(worker, forced);

        if (!group) {
            worker_wake_at(worker, backlog_next_ms(&worker->backlog, worker->now_ms));
            return;
        }
        while (run->stage != STAGE_FREE)
            run++;
        begin(runs, run, group);
    }
}

void runs_step(struct runs *runs)
{
    struct worker *worker = runs->worker;

    for (int64_t i = 0; i < worker->options->jobs; i++)
        advance(runs, &runs->slots[i]);
    fill(runs, worker->options->batch.size && demand_is_spent(worker->demand));
}

void runs_flush(struct runs *runs)
{
    if (runs->worker->options->batch.size)
        fill(runs, true);
}

void runs_cancel(struct runs *runs)
{
    for (int64_t i = 0; runs->worker->options->sql && i < runs->worker->options->jobs; i++)
        applier_cancel(runs->slots[i].applier);
}

bool runs_have_room(const struct runs *runs)
{
    return runs->busy < runs->worker->options->jobs;
}
