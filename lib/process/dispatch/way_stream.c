/*
 * --stream: each slot keeps one process, which starts when there is work for it. The process is
 * sent envelopes as they come, and answers each with a verdict.
 */
#include "base/repeats.h"
#include "base/scan.h"
#include "process/dispatch/stream_input.h"
#include "process/dispatch/ways.h"
#include "process/policy/pipeline.h"
#include "process/work/permits.h"
#include "process/work/sends.h"

#define FLUSH_WARNING_MS 3000
#define LEAST_LINGER_MS 1000 /* the least time to exit after stdin closes, whatever --grace is */
#define LONGEST_NAP_MS 250

struct stream {
    struct slot *slot;
    const struct context *context;
    struct pipeline pipeline;
    GStringChunk *arena;
    bool has_ignored_line; /* a line that is not a verdict is logged only once */

    /* The process. */
    struct handler *handler;
    struct stream_input input;
    struct replies replies; /* since the last step */
    bool oldest_changed;    /* likewise */
    int64_t written_ms;
    int64_t closed_ms; /* when its stdin was closed */
};

static void *open_stream(struct slot *slot)
{
    struct stream *stream = g_new(struct stream, 1);

    *stream = (struct stream){slot, slot->context, .pipeline = {.options = slot->context->options},
                              .arena = g_string_chunk_new(256)};
    return stream;
}

static void close_stream(void *state)
{
    struct stream *stream = state;

    g_string_chunk_free(stream->arena);
    g_free(stream);
}

static void answer(struct stream *stream, struct item *item, const struct verdict *verdict)
{
    bool is_oldest = item == g_queue_peek_head(&stream->input.unanswered);
    const struct item *next;

    if (stream->replies.count++ == 0)
        stream->replies.latency_us = g_get_monotonic_time() - item->started_us;
    stream->replies.out_of_order |= !is_oldest;
    stream->oldest_changed |= is_oldest;
    stream_input_take_out(&stream->input, item);
    next = g_queue_peek_head(&stream->input.unanswered);
    stream->replies.left_some = next && next->started_us == item->started_us;
    slot_report_verdict(stream->slot, item, verdict);
}

static void keep_send(struct stream *stream, struct item *item, struct span envelope)
{
    sends_add(&item->sends, envelope, stream->context->options->inbox, trace_parent(item), NULL);
    if (item->sends->bytes > SENDS_MAX_BYTES)
        handler_condemn(stream->handler, SENDS_TOO_MANY);
}

static void ignore_line(struct stream *stream)
{
    if (!stream->has_ignored_line)
        log_warn("verdict_ignored",
                 "ignoring a line from the handler that has no seq, and so is not a verdict");
    stream->has_ignored_line = true;
}

static bool apply(struct stream *stream, const struct verdict *verdict, GError **error)
{
    struct item *item = stream_input_find(&stream->input, verdict->seq);

    if (verdict->outcome == VERDICT_NONE) {
        ignore_line(stream);
        return true;
    }
    if (!verdict->seq)
        return error_set(error, INBOX_ERROR_DATA, "in a stream each line needs its seq");
    if (!item && verdict->outcome == VERDICT_SEND)
        return error_set(error, INBOX_ERROR_DATA, "a send must come before its message's verdict");
    if (!item)
        repeats_warn("verdict_ignored",
                     "ignoring a verdict for seq %" G_GINT64_FORMAT
                     ", which is not one of the handler's unanswered messages",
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

/* A transport starts only when there is work, so an exit on the first lease is one at start-up. */
static bool is_the_start(struct stream *stream)
{
    const struct item *oldest = g_queue_peek_head(&stream->input.unanswered);

    return oldest && oldest->outcome.serial == 1;
}

static void on_ended(void *data, const struct ending *ending)
{
    struct stream *stream = data;
    struct failure failure = {
        ending->kind == ENDING_CONDEMNED ? FAILURE_FAILED : FAILURE_CRASHED,
        .error = ending->error ? ending->error : "the handler exited without a verdict",
        .had_company = stream->input.given > 1,
    };
    g_autoptr(GPtrArray) unanswered = g_ptr_array_new();
    struct item *item;

    if (ending->kind == ENDING_CANCELLED ||
        slot_blames_setup(stream->context, ending, is_the_start(stream)) ||
        stream->context->turn->is_stopping)
        failure.kind = FAILURE_CANCELLED;
    else if (ending->error && !stream->closed_ms && !stream->input.unanswered.length)
        repeats_warn("stream_ended", "the handler ended while it had no message: %.200s",
                     ending->error);
    while ((item = item_pop(&stream->input.unanswered)))
        g_ptr_array_add(unanswered, item);
    pipeline_note_failures(&stream->pipeline, unanswered->len);
    stream_input_clear(&stream->input);
    stream->handler = NULL;
    stream->closed_ms = 0;
    slot_report_failure(stream->slot, unanswered, &failure);
}

static bool start_process(struct stream *stream, GError **error)
{
    static const struct handler_events events = {on_line, on_ended};
    const struct context *context = stream->context;
    g_autofree char **argv = commands_argv(context->commands, NULL, error);
    g_auto(environment_t) environment = {0};
    char **envp = environment_of_stream(&environment, context->commands);

    if (argv)
        stream->handler = handler_start(context->handlers, argv, envp, &events, stream, error);
    if (stream->handler)
        stream_input_init(&stream->input, &stream->handler->input);
    return stream->handler;
}

/* Whether the stream has a process that takes no more input, but has yet to end. */
static bool is_ending(const struct stream *stream)
{
    return stream->handler &&
           (stream->closed_ms || stream->handler->fault || stream->handler->cancelled);
}

static bool start(void *state, const GPtrArray *items, GError **error)
{
    struct stream *stream = state;

    if (is_ending(stream) || (!stream->handler && !start_process(stream, error)))
        return false;
    stream->written_ms = stream->context->turn->now_ms;
    if (!stream->input.unanswered.length) {
        stream->oldest_changed = true;
        pipeline_begin(&stream->pipeline, stream->written_ms);
    }
    stream_input_send(&stream->input, items);
    return true;
}

/* Close the process's stdin. The next item gets another process, once this one has ended. */
static void retire(void *state)
{
    struct stream *stream = state;

    if (!stream->handler || stream->closed_ms)
        return;
    stream->closed_ms = stream->context->turn->now_ms;
    writer_finish(&stream->handler->input);
    turn_wake_at(stream->context->turn, stream->closed_ms + LEAST_LINGER_MS);
}

/*
 * Whether an unread item should be recalled from the pipe. Suspects are not recalled for their age,
 * since they must stay together. The age of the oldest item is checked first, as that is cheap.
 */
static bool has_stale_input(struct stream *stream)
{
    struct turn *turn = stream->context->turn;
    const struct item *item = g_queue_peek_head(&stream->input.unanswered);

    if (!turn->may_start || turn->is_recalling)
        return stream_input_count_unread(&stream->input, &item);
    return !stream->context->options->lease_size && !stream->slot->has_group &&
           turn_has_reached(turn, item->slotted_ms + PIPELINE_RECALL_MS) &&
           stream_input_count_unread(&stream->input, &item) &&
           turn_has_reached(turn, item->slotted_ms + PIPELINE_RECALL_MS);
}

/* The oldest item is never recalled. Nor is one that passed a --before hook, since it has begun. */
static bool can_recall(const struct stream *stream)
{
    return stream->input.unanswered.length > 1 && !is_ending(stream) &&
           !stream->context->commands->before->len;
}

static void recall_if_due(struct stream *stream)
{
    const struct context *context = stream->context;
    GQueue recalled = G_QUEUE_INIT;
    struct item *item;

    if (!can_recall(stream) || !has_stale_input(stream))
        return;
    stream_input_recall(&stream->input, &recalled);
    if (recalled.length)
        pipeline_note_recall(&stream->pipeline, context->turn->now_ms);
    while ((item = item_pop(&recalled)))
        slot_report_recall(stream->slot, item);
}

/* Nothing can be recalled from a closed pipe, so --recycle closes it only once it has been read. */
static void retire_if_due(struct stream *stream)
{
    int64_t recycle = stream->context->options->recycle;

    if ((stream->context->turn->is_ending && !hooks_load(&stream->slot->before)) ||
        (recycle && stream->input.given >= recycle &&
         (!can_recall(stream) || stream_input_is_read(&stream->input))))
        retire(stream);
}

/* A message's --timeout runs while it is the oldest unanswered message. */
static void check_clock(struct stream *stream)
{
    const struct process_options *options = stream->context->options;
    bool is_waiting = stream->input.unanswered.length;

    if (stream->oldest_changed)
        handler_set_clock(stream->handler, is_waiting ? options->timeout_ms : 0);
    stream->oldest_changed = false;
    if (stream->closed_ms && !is_waiting &&
        turn_has_reached(stream->context->turn, MAX(stream->closed_ms, stream->pipeline.heard_ms) +
                                                    MAX(options->grace_ms, LEAST_LINGER_MS)))
        handler_condemn(stream->handler, "it did not exit when its stdin was closed");
}

/* No event says that a process has read its input, so a silent process is polled. */
static void check_silence(struct stream *stream)
{
    static bool has_warned;
    const struct process_options *options = stream->context->options;
    struct turn *turn = stream->context->turn;
    int64_t silence_ms = turn->now_ms - stream->pipeline.heard_ms;

    if (!stream->input.unanswered.length || is_ending(stream))
        return;
    if (silence_ms >= FLUSH_WARNING_MS && !stream->pipeline.latency_us && !has_warned &&
        !options->to_url) {
        log_warn("stream_silent",
                 "the handler has had input for 3s and given no verdict: does it flush its output "
                 "after writing each to %s?",
                 options->verdict_fd == 1 ? "stdout"
                                          : "descriptor 3 (for stdout, give --verdict-fd 1)");
        has_warned = true;
    }
    turn_wake_at(turn, turn->now_ms + CLAMP(silence_ms / 4, PIPELINE_OFFER_MS, LONGEST_NAP_MS));
}

/*
 * An item that the handler has read may still be in its buffer. So only the oldest counts as begun,
 * unless the handler is known to work on several at once.
 */
static void note_starts(struct stream *stream)
{
    const GList *link = stream->input.unanswered.head;
    const struct item *first_unread;
    int64_t begun = stream->input.unanswered.length;

    if (!link || !(((struct item *)link->data)->permit ||
                   ((struct item *)stream->input.unanswered.tail->data)->permit))
        return;
    begun -= stream_input_count_unread(&stream->input, &first_unread);
    if (!stream->pipeline.is_concurrent)
        begun = MIN(begun, 1);
    for (; begun > 0; begun--, link = link->next)
        permit_note_start(link->data, stream->context->turn->now_ms);
}

static void step(void *state)
{
    struct stream *stream = state;

    if (stream->replies.count)
        pipeline_note_replies(&stream->pipeline, &stream->replies, stream->context->turn->now_ms);
    stream->replies = (struct replies){0};
    if (!stream->handler)
        return;
    note_starts(stream);
    recall_if_due(stream);
    retire_if_due(stream);
    check_clock(stream);
    check_silence(stream);
}

static int64_t window(void *state)
{
    struct stream *stream = state;
    int64_t now_ms = stream->context->turn->now_ms;
    int64_t unanswered = stream->input.unanswered.length;
    bool has_read_all = unanswered && now_ms - stream->pipeline.heard_ms >= PIPELINE_OFFER_MS &&
                        !is_ending(stream) && stream_input_is_read(&stream->input);

    return pipeline_window(&stream->pipeline, unanswered, has_read_all, now_ms);
}

/*
 * An item that has passed --before hooks cannot be recalled, so only one is left unread at a time.
 */
static int64_t room_in_pipe(struct stream *stream)
{
    const struct context *context = stream->context;
    struct turn *turn = context->turn;
    int64_t most = context->commands->before->len && !context->options->lease_size
                       ? 1
                       : pipeline_most_unread(&stream->pipeline, turn->now_ms);
    const struct item *first;

    if (!stream->handler || !most)
        return most ? most : G_MAXINT64;
    most -= stream_input_count_unread(&stream->input, &first);
    if (most <= 0)
        turn_wake_at(turn, turn->now_ms + 1 + (turn->now_ms - stream->written_ms) / 2);
    return most;
}

static int64_t room(void *state)
{
    struct stream *stream = state;
    int64_t recycle = stream->context->options->recycle;
    int64_t in_pipe;

    if (is_ending(stream) ||
        (stream->handler && writer_backlog(&stream->handler->input) >= STREAM_PIPE_BYTES))
        return 0;
    in_pipe = room_in_pipe(stream);
    return recycle ? MIN(in_pipe, recycle - stream->input.given - hooks_load(&stream->slot->before))
                   : in_pipe;
}

static bool is_fresh(void *state)
{
    return !((struct stream *)state)->handler;
}

/* Unread items have been recalled by now, so a called-off item means stopping the process. */
static void call_off(void *state, const struct bars *bars)
{
    struct stream *stream = state;

    for (const GList *link = stream->input.unanswered.head; link && !stream->handler->cancelled;
         link = link->next) {
        if (slot_must_stop(bars, link->data))
            handler_cancel(stream->handler);
    }
}

static const struct pipelining pipelining = {
    .step = step, .window = window, .room = room, .is_fresh = is_fresh, .refresh = retire};

const struct way way_stream = {.open = open_stream,
                               .close = close_stream,
                               .start = start,
                               .call_off = call_off,
                               .pipelining = &pipelining};
