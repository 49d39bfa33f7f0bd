#include "process/stream.h"

#include "base/log.h"
#include "base/scan.h"
#include "process/blame.h"
#include "process/judge.h"
#include "process/sends.h"
#include "process/trace.h"

#include <fcntl.h>
#include <sysexits.h>

static void on_before_finished(void *data, struct item *item, bool passed)
{
    if (passed)
        g_queue_push_tail_link(&((struct stream *)data)->ready, &item->link);
}

static void on_after_finished(void *data, struct item *item, bool passed)
{
    if (passed)
        judge_done(((struct stream *)data)->worker, item);
}

void stream_init(struct stream *stream, struct worker *worker)
{
    *stream = (struct stream){
        .worker = worker,
        .before = {worker, HOOKS_BEFORE, on_before_finished, .data = stream},
        .after = {worker, HOOKS_AFTER, on_after_finished, .data = stream},
        .by_seq = g_hash_table_new(g_int64_hash, g_int64_equal),
        .arena = g_string_chunk_new(256),
    };
}

void stream_clear(struct stream *stream)
{
    g_hash_table_unref(stream->by_seq);
    g_string_chunk_free(stream->arena);
}

void stream_add(struct stream *stream, struct item *item)
{
    trace_begin(stream->worker->tracer, &item, 1);
    hooks_add(&stream->before, item);
}

/* Most streams answer in order, so the index is only built once one does not. */
static struct item *find(struct stream *stream, int64_t seq)
{
    struct item *oldest = g_queue_peek_head(&stream->unanswered);

    if (oldest && oldest->outcome.seq == seq)
        return oldest;
    for (GList *link = stream->unanswered.tail;
         link && g_hash_table_size(stream->by_seq) < stream->unanswered.length; link = link->prev) {
        struct item *item = link->data;

        g_hash_table_insert(stream->by_seq, &item->outcome.seq, item);
    }
    return g_hash_table_lookup(stream->by_seq, &seq);
}

static void take_out(struct stream *stream, struct item *item)
{
    stream->oldest_changed |= stream->unanswered.head == &item->link;
    g_queue_unlink(&stream->unanswered, &item->link);
    if (g_hash_table_size(stream->by_seq))
        g_hash_table_remove(stream->by_seq, &item->outcome.seq);
}

static void answer(struct stream *stream, struct item *item, const struct verdict *verdict)
{
    struct worker *worker = stream->worker;

    /* The first of those that came in one read is enough to judge the pace by. */
    if (!stream->answered)
        pace_answered(&worker->pace, g_get_monotonic_time() - item->started_us);
    stream->answered = true;
    stream->appetite = 0;
    take_out(stream, item);
    if (judge_verdict(worker, item, verdict))
        hooks_add(&stream->after, item);
}

static void keep_send(struct stream *stream, struct item *item, struct span envelope)
{
    sends_add(&item->sends, envelope, stream->worker->options->inbox, trace_parent(item), NULL);
    if (item->sends->bytes > SENDS_MAX_BYTES)
        handler_condemn(stream->handler, SENDS_TOO_MANY);
}

static void ignore_line(struct stream *stream)
{
    if (!stream->has_said_nothing)
        log_warn("verdict_ignored", "the handler wrote a line with no seq, which answers nothing");
    stream->has_said_nothing = true;
}

static bool apply(struct stream *stream, const struct verdict *verdict, GError **error)
{
    struct item *item = find(stream, verdict->seq);

    if (verdict->outcome == VERDICT_NONE) {
        ignore_line(stream);
        return true;
    }
    if (!verdict->seq)
        return error_set(error, INBOX_ERROR_DATA, "in a stream each line needs its seq");
    if (!item && verdict->outcome == VERDICT_SEND)
        return error_set(error, INBOX_ERROR_DATA, "a send must come before its message's verdict");
    if (!item)
        log_warn("verdict_ignored",
                 "the handler answered seq %" G_GINT64_FORMAT ", which it does not have",
                 verdict->seq);
    else if (verdict->outcome == VERDICT_SEND)
        keep_send(stream, item, verdict->send);
    else
        answer(stream, item, verdict);
    return true;
}

/* A line that cannot be read may have been a send, so no later verdict can be trusted. */
static void on_line(void *data, struct span line)
{
    struct stream *stream = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *complaint = NULL;
    struct verdict verdict;

    if (line.data && scan_trim(line).length == 0)
        return;
    if (!verdict_parse(line, stream->arena, &verdict, &error) || !apply(stream, &verdict, &error)) {
        complaint = verdict_complaint(line, error);
        handler_condemn(stream->handler, "%s", complaint);
    }
    g_string_chunk_clear(stream->arena);
}

/* The exit status of a transport says when the fault is not in any message. */
static bool check_transport_exit(int code, GError **error)
{
    if (code == EX_UNAVAILABLE)
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "the broker of --to is out of reach");
    return (code != EX_USAGE && code != EX_CONFIG) ||
           error_set(error, code == EX_USAGE ? INBOX_ERROR_USAGE : INBOX_ERROR_SETUP,
                     "the transport cannot publish to the URL of --to");
}

/* A transport starts when there is work, so what it says of the first lease is said at the start.
 */
static bool is_the_start(struct stream *stream)
{
    const struct item *oldest = g_queue_peek_head(&stream->unanswered);

    return oldest && oldest->outcome.serial == 1 && stream->worker->successes == 0;
}

/* Whether the process ended for a fault of the set-up, which is then reported. */
static bool blame_setup(struct stream *stream, const struct ending *ending)
{
    struct worker *worker = stream->worker;
    g_autoptr(GError) error = NULL;
    bool is_fatal = false;

    if (ending->kind != ENDING_EXITED)
        return false;
    if (worker->options->to && !check_transport_exit(ending->code, &error))
        is_fatal = ending->code != EX_UNAVAILABLE && is_the_start(stream);
    else if (commands_check_exit(&worker->commands, NULL, ending->code, &error))
        return false;
    if (is_fatal)
        worker_fail(worker, error);
    else
        setup_fail(worker, error);
    return true;
}

static void on_ended(void *data, const struct ending *ending)
{
    struct stream *stream = data;
    struct worker *worker = stream->worker;
    struct trial *trial = stream->group ? stream->group->trial : NULL;
    const char *error = ending->error ? ending->error : "the handler exited without a verdict";
    bool innocent = ending->kind == ENDING_CANCELLED || blame_setup(stream, ending) ||
                    worker->phase >= WORKER_STOPPING;
    g_autoptr(GPtrArray) suspects = g_ptr_array_new();
    bool charged = false;
    struct item *item;

    stream->handler = NULL;
    stream->appetite = 0;
    g_hash_table_remove_all(stream->by_seq);
    g_clear_pointer(&stream->group, group_free);
    if (!innocent && ending->error && !stream->closed_ms && g_queue_is_empty(&stream->unanswered))
        log_warn("stream_ended", "the handler ended while it had no message: %.200s", error);
    while ((item = item_pop(&stream->unanswered))) {
        charged = !innocent && stream->given == 1;
        if (innocent)
            judge_release(worker, item);
        else if (charged)
            judge_failed(worker, item, ending->kind == ENDING_CONDEMNED ? "attempts" : "crashed",
                         error);
        else
            g_ptr_array_add(suspects, item);
    }
    if (suspects->len)
        blame_suspects(worker, g_steal_pointer(&suspects), trial, error);
    else
        blame_report(worker, trial, charged);
}

static bool start_process(struct stream *stream, GError **error)
{
    static const struct handler_events events = {on_line, on_ended};
    struct worker *worker = stream->worker;
    g_autofree char **argv = commands_argv(&worker->commands, NULL, error);
    g_auto(environment_t) environment = {0};
    char **envp = environment_of_stream(&environment, &worker->commands);

    stream->handler = argv ? handler_start(worker, argv, envp, &events, stream, error) : NULL;
    stream->given = stream->closed_ms = 0;
    if (stream->handler)
        fcntl(stream->handler->input.fd, F_SETPIPE_SZ, STREAM_PIPE_BYTES);
    return stream->handler;
}

void stream_write(struct stream *stream)
{
    struct worker *worker = stream->worker;
    bool may_go_on = worker_may_go_on(worker);
    g_autoptr(GError) error = NULL;
    struct item *item;
    int64_t now_us;

    if (g_queue_is_empty(&stream->ready) ||
        (may_go_on && stream->handler && !stream_is_open(stream)))
        return;
    if (!may_go_on || (!stream->handler && !start_process(stream, &error))) {
        while ((item = item_pop(&stream->ready)))
            error ? judge_unstarted(worker, item, error) : judge_release(worker, item);
        return;
    }
    if (g_queue_is_empty(&stream->unanswered)) {
        stream->oldest_changed = true;
        stream->heard_ms = worker->now_ms;
    }
    now_us = g_get_monotonic_time();
    while ((item = item_pop(&stream->ready))) {
        item->started_us = now_us;
        trace_append_envelope(stream->handler->input.buffer, item);
        g_queue_push_tail_link(&stream->unanswered, &item->link);
        stream->given++;
    }
    writer_flush(&stream->handler->input);
}

void stream_retire(struct stream *stream)
{
    if (!stream->handler || stream->closed_ms)
        return;
    stream->closed_ms = stream->worker->now_ms;
    writer_finish(&stream->handler->input);
}
