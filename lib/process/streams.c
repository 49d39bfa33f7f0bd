#include "process/streams.h"

#include "base/log.h"
#include "process/blame.h"
#include "process/demand.h"
#include "process/stream.h"

#include <sys/ioctl.h>

#define APPETITE_MS 20 /* a silent stream that has read everything gets one more this often */
#define FLUSH_WARNING_MS 3000
#define LEAST_LINGER_MS 1000 /* a process whose stdin is closed has --grace, or this, to exit */

struct streams {
    struct worker *worker;
    bool warned;
    struct stream slots[];
};

struct streams *streams_new(struct worker *worker)
{
    size_t jobs = (size_t)worker->options->jobs;
    struct streams *streams = g_malloc0(sizeof *streams + jobs * sizeof *streams->slots);

    streams->worker = worker;
    for (size_t i = 0; i < jobs; i++)
        stream_init(&streams->slots[i], worker);
    return streams;
}

static struct stream *end_of(const struct streams *streams)
{
    return (struct stream *)streams->slots + streams->worker->options->jobs;
}

void streams_free(struct streams *streams)
{
    for (struct stream *stream = streams->slots; stream < end_of(streams); stream++)
        stream_clear(stream);
    g_free(streams);
}

/* A message's clock runs while it is the oldest unanswered. */
static void mind_clock(struct stream *stream)
{
    struct worker *worker = stream->worker;
    bool waiting = !g_queue_is_empty(&stream->unanswered);

    if (stream->answered) {
        stream->heard_ms = worker->now_ms;
        stream->has_answered = true;
    }
    if (stream->oldest_changed)
        handler_set_clock(stream->handler, waiting ? worker->options->timeout_ms : 0);
    stream->answered = stream->oldest_changed = false;
    if (stream->closed_ms && !waiting) {
        int64_t over_ms = MAX(stream->closed_ms, stream->heard_ms) +
                          MAX(worker->options->grace_ms, LEAST_LINGER_MS);

        if (worker->now_ms >= over_ms)
            handler_condemn(stream->handler, "it did not exit when its stdin was closed");
        else
            worker_wake_at(worker, over_ms);
    }
}

static bool has_read_everything(const struct writer *input)
{
    int unread = 1;

    return writer_backlog(input) == 0 && ioctl(input->fd, FIONREAD, &unread) == 0 && unread == 0;
}

/* A stream that reads on without answering may be gathering messages, or handling many at once. */
static void mind_silence(struct streams *streams, struct stream *stream)
{
    struct worker *worker = streams->worker;
    int64_t silence_ms = worker->now_ms - stream->heard_ms;

    if (g_queue_is_empty(&stream->unanswered) || !stream_is_open(stream))
        return;
    if (silence_ms >= APPETITE_MS && !stream->group && has_read_everything(&stream->handler->input))
        stream->appetite = MIN(silence_ms / APPETITE_MS, stream->unanswered.length);
    if (silence_ms >= FLUSH_WARNING_MS && !stream->has_answered && !streams->warned &&
        !worker->options->to) {
        log_warn("stream_silent",
                 "the handler has had input for 3s and given no verdict: does it flush its output "
                 "after writing each to %s?",
                 worker->options->verdict_fd == 1
                     ? "stdout"
                     : "descriptor 3 (for stdout, give --verdict-fd 1)");
        streams->warned = true;
    }
    worker_wake_at(worker, worker->now_ms + CLAMP(silence_ms / 4, APPETITE_MS, 250));
}

static void mind(struct streams *streams, struct stream *stream)
{
    int64_t recycle = streams->worker->options->recycle;

    if (stream->group && stream->group->items->len == 0 && stream_pending(stream) == 0) {
        blame_report(streams->worker, stream->group->trial, false);
        g_clear_pointer(&stream->group, group_free);
    }
    if (!stream->handler)
        return;
    if (recycle && stream->given >= recycle)
        stream_retire(stream);
    mind_clock(stream);
    mind_silence(streams, stream);
}

static int64_t load(const struct stream *stream)
{
    return stream_pending(stream) + hooks_load(&stream->after);
}

/* One slot at a time makes way for what must run apart: an empty one, else the least loaded. */
static struct stream *make_way(struct streams *streams)
{
    struct stream *best = NULL;

    for (struct stream *stream = streams->slots; stream < end_of(streams); stream++) {
        if (!stream->group &&
            (!best || load(stream) * 2 + !!stream->handler < load(best) * 2 + !!best->handler))
            best = stream;
    }
    return best;
}

/* Returns the slot that is being emptied for the next group, if one is. */
static struct stream *start_groups(struct streams *streams)
{
    struct worker *worker = streams->worker;

    /* A rerun may have lost all of its items, and its trial still waits to hear of it. */
    while (worker->backlog.reruns.length || worker->backlog.buckets.length) {
        struct stream *stream = make_way(streams);

        if (!stream || load(stream) > 0)
            return stream;
        stream_retire(stream);
        if (stream->handler)
            return stream;
        stream->group = backlog_take_group(
            &worker->backlog, rate_room(&worker->rate, worker->now_ms), worker->now_ms, true);
        if (!stream->group)
            return stream;
        rate_spend(&worker->rate, stream->group->items->len, clock_ms());
        for (guint i = 0; i < stream->group->items->len; i++)
            stream_add(stream, stream->group->items->pdata[i]);
        g_ptr_array_set_size(stream->group->items, 0);
    }
    return NULL;
}

/* How many more it may be given now. Hooks take one at a time, so that the rest can go back. */
static int64_t room_of(const struct stream *stream, int64_t share)
{
    const struct worker *worker = stream->worker;
    int64_t room = share + stream->appetite - load(stream);

    if (stream->group || (stream->handler && !stream_is_open(stream)))
        return 0;
    if (worker->commands.before->len)
        room = MIN(room, 1 - hooks_load(&stream->before));
    if (worker->options->recycle)
        room = MIN(room, worker->options->recycle - (stream->handler ? stream->given : 0) -
                             hooks_load(&stream->before) - stream->ready.length);
    return room;
}

static void feed(struct stream *stream, int64_t share)
{
    struct worker *worker = stream->worker;
    int64_t room = MIN(room_of(stream, share), rate_room(&worker->rate, worker->now_ms));
    size_t bytes = stream->handler ? writer_backlog(&stream->handler->input) : 0;
    int64_t count = 0;
    struct item *item;

    for (; count < room && bytes < STREAM_PIPE_BYTES &&
           (item = backlog_take_single(&worker->backlog));
         count++) {
        bytes += message_weight(item_message(item));
        stream_add(stream, item);
    }
    if (count == 0)
        return;
    rate_spend(&worker->rate, count, clock_ms());
    worker_wake_at(worker, worker->now_ms); /* the pipe may take more at once */
}

void streams_step(struct streams *streams)
{
    struct worker *worker = streams->worker;
    int64_t jobs = worker->options->jobs;
    int64_t share = (MIN(demand_target(worker->demand), worker->unfinished) + jobs - 1) / jobs;
    const struct stream *emptying = worker_may_start(worker) ? start_groups(streams) : NULL;

    /* Free slots go first, since what is written behind a slow message cannot be taken back. */
    for (struct stream *stream = streams->slots; stream < end_of(streams); stream++) {
        if (stream != emptying && worker_may_start(worker) && load(stream) == 0) {
            feed(stream, share);
            stream_write(stream);
        }
    }
    for (struct stream *stream = streams->slots; stream < end_of(streams); stream++) {
        bool had_group = stream->group;

        if (stream != emptying && worker_may_start(worker))
            feed(stream, share);
        stream_write(stream);
        mind(streams, stream);
        if (had_group && !stream->group)
            worker_wake_at(worker, worker->now_ms);
    }
}

void streams_close(struct streams *streams)
{
    for (struct stream *stream = streams->slots; stream < end_of(streams); stream++) {
        if (stream_pending(stream) == stream->unanswered.length)
            stream_retire(stream);
        if (stream->handler)
            mind_clock(stream);
    }
}

int64_t streams_appetite(const struct streams *streams)
{
    int64_t appetite = 0;

    for (const struct stream *stream = streams->slots; stream < end_of(streams); stream++)
        appetite += stream->appetite;
    return appetite;
}

bool streams_have_room(const struct streams *streams)
{
    for (const struct stream *stream = streams->slots; stream < end_of(streams); stream++) {
        if (load(stream) == 0)
            return true;
    }
    return false;
}
