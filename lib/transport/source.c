#include "transport/source.h"

#include "base/log.h"
#include "message/receipt.h"
#include "os/signals.h"
#include "transport/pipes.h"

#include <poll.h>
#include <unistd.h>

#define DEFAULT_BATCH_SIZE 1000

/* One batch commits, one fills, and the rest hides the round trip of the acknowledgements. */
#define BATCHES_IN_WINDOW 4
#define LEAST_DEFAULT_WINDOW 100

#define MAX_BACKLOG ((size_t)(4 * MIB))
#define MAX_RECEIPT ((size_t)MIB)

/* A delivery that is not yet stored. */
struct pending {
    void *tag;
    size_t receipts; /* that are still to come for it */
};

struct source {
    const struct source_driver *driver;
    struct link link;
    struct pipes pipes;
    struct delivery delivery;
    struct delivery_rules rules;
    int window;
    bool window_is_small; /* it cannot fill a batch */
    int64_t left;         /* how many more envelopes INBOX_LIMIT allows */
    bool stopped;
    bool unflushed;
    bool driver_waits;
    bool said_waiting;
    GQueue pending; /* this connection's, oldest first */
    size_t stale;   /* receipts still to come for earlier connections; they arrive first */
};

int source_window(const struct source *source)
{
    return (int)CLAMP(source->left, 1, source->window);
}

bool source_is_ending(const struct source *source)
{
    return source->stopped || source->left == 0 || source->pipes.in.ended ||
           source->pipes.out.fd < 0;
}

bool source_is_backed_up(const struct source *source)
{
    return writer_backlog(&source->pipes.out) >= MAX_BACKLOG;
}

int source_room(const struct source *source)
{
    if (source_is_ending(source) || source_is_backed_up(source))
        return 0;
    return (int)CLAMP((int64_t)source->window - source->pending.length, 0, source->left);
}

struct delivery *source_begin(struct source *source)
{
    delivery_begin(&source->delivery);
    return &source->delivery;
}

const struct delivery_rules *source_rules(const struct source *source)
{
    return &source->rules;
}

static void say(struct source *source, enum source_event_kind kind)
{
    source_event_append(source->pipes.out.buffer, (struct source_event){.kind = kind});
}

void source_flush(struct source *source)
{
    if (source->unflushed)
        say(source, SOURCE_EVENT_FLUSH);
    source->unflushed = false;
}

/* Expect receipts for one delivery, whose `lines` envelopes are in the output from `start` on. */
static void await_receipts(struct source *source, size_t start, size_t lines, void *tag)
{
    struct pending *pending = g_new(struct pending, 1);

    if (lines > 1) {
        g_autoptr(GString) event = g_string_new(NULL);

        source_event_append(event,
                            (struct source_event){SOURCE_EVENT_GROUP, .count = (int64_t)lines});
        g_string_insert(source->pipes.out.buffer, (gssize)start, event->str);
    }
    /* An empty batch has no receipt to wake us. */
    if (lines == 0)
        link_wake_within(&source->link, 0);
    *pending = (struct pending){tag, lines};
    g_queue_push_tail(&source->pending, pending);
    source->left = MAX(source->left - (int64_t)lines, 0);
    source->unflushed = true;
    if (source->window_is_small && source->pending.length >= (guint)source->window)
        source_flush(source);
}

void source_emit(struct source *source, struct span body, void *tag)
{
    GString *out = source->pipes.out.buffer;
    size_t start = out->len;

    await_receipts(source, start, delivery_append(&source->delivery, body, &source->rules, out),
                   tag);
}

void source_emit_envelopes(struct source *source, struct span lines, size_t count, void *tag)
{
    size_t start = source->pipes.out.buffer->len;

    span_append(source->pipes.out.buffer, lines);
    await_receipts(source, start, count, tag);
}

void source_refused(struct source *source, enum refusal_reason reason, int64_t count)
{
    source_event_append(source->pipes.out.buffer,
                        (struct source_event){SOURCE_EVENT_REFUSED, count, reason});
}

void source_ack_failed(struct source *source)
{
    say(source, SOURCE_EVENT_ACK_FAILED);
}

void source_set_waiting(struct source *source, bool waiting)
{
    source->driver_waits = waiting;
}

/* Tell the driver of the oldest deliveries that have all their receipts. */
static void acknowledge(struct source *source)
{
    struct pending *oldest;

    while ((oldest = g_queue_peek_head(&source->pending)) && !oldest->receipts) {
        source->driver->stored(source->link.state, oldest->tag);
        g_free(g_queue_pop_head(&source->pending));
    }
}

static bool apply_receipt(struct source *source, struct span line, GError **error)
{
    struct pending *oldest = g_queue_peek_head(&source->pending);
    enum receipt_outcome outcome;

    if (!receipt_parse(line, &outcome, NULL) || outcome == RECEIPT_REFUSED)
        return error_set(error, INBOX_ERROR_SETUP, "a line on stdin is not a receipt");
    if (source->stale) {
        source->stale--;
        source_ack_failed(source);
    } else if (oldest) {
        if (source->driver->receipt)
            source->driver->receipt(source->link.state, oldest->tag, line);
        oldest->receipts--;
        acknowledge(source);
    } else {
        return error_set(error, INBOX_ERROR_SETUP,
                         "stdin has more receipts than the envelopes that were printed");
    }
    return true;
}

static bool read_receipts(struct source *source, GError **error)
{
    struct span line;

    acknowledge(source);
    pipes_read(&source->pipes);
    while (lines_next(&source->pipes.in, &line) != LINE_NONE) {
        if (!apply_receipt(source, line, error))
            return false;
    }
    return true;
}

/*
 * Do not reconnect while the source is ending or its reader is far behind. Nor reconnect while
 * receipts are owed: the same messages would come again, and brokers count deliveries.
 */
static bool step_link(struct source *source, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool waits = !source->link.state && (source->stale || !source_room(source));

    if (waits || link_step(&source->link, &cause))
        return true;
    while (source->pending.length) {
        g_autofree struct pending *lost = g_queue_pop_head(&source->pending);

        source->stale += lost->receipts;
    }
    return link_recover(&source->link, &cause, error);
}

static bool is_finished(struct source *source)
{
    bool awaits_receipts = (source->pending.length || source->stale) && !source->pipes.in.ended;
    bool is_busy = source->link.state && source->driver->is_busy &&
                   source->driver->is_busy(source->link.state);

    return source_is_ending(source) && !awaits_receipts && !is_busy;
}

static bool is_waiting(const struct source *source)
{
    return !source->link.up || source->driver_waits;
}

/* Tell inbox-ingest "ready" or "waiting". Only while ready does silence mean an empty queue. */
static void report_readiness(struct source *source)
{
    if (source_is_ending(source) || source->said_waiting == is_waiting(source))
        return;
    source->said_waiting = is_waiting(source);
    say(source, source->said_waiting ? SOURCE_EVENT_WAITING : SOURCE_EVENT_READY);
}

static void write_output(struct source *source)
{
    bool was_full = source_is_backed_up(source);

    report_readiness(source);
    pipes_write(&source->pipes, &source->link);
    if (was_full && !source_is_backed_up(source))
        link_wake_within(&source->link, 0);
    if (source_is_ending(source) && !writer_backlog(&source->pipes.out))
        writer_close(&source->pipes.out);
}

static bool check_ending(const struct source *source, GError **error)
{
    const struct link *link = &source->link;

    /*
     * The stop may come from --idle-exit, to which an unreachable broker looks like an empty one.
     */
    if (source->stopped && source->left && link->one_off && is_waiting(source))
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "%s",
                         link->outage ? link->outage : "stopped before the broker had answered");
    if (source->pipes.out.write_errno && !source->stopped)
        return error_set(error, INBOX_ERROR_IO, "cannot write to stdout: %s",
                         g_strerror(source->pipes.out.write_errno));
    if (!source->stopped && (source->left || source->pending.length))
        return error_set(error, INBOX_ERROR_IO,
                         "stdin is closed, so no more receipts can arrive; a delivery is "
                         "acknowledged only after its receipt");
    return true;
}

static bool is_receiving(struct source *source)
{
    return source->link.up && source->driver->is_receiving &&
           source->driver->is_receiving(source->link.state);
}

static bool serve(struct source *source, GError **error)
{
    /* Connecting blocks, so "waiting" must be out before it. */
    write_output(source);
    for (;;) {
        bool stop_asked = signals_stop_asked();

        source->stopped = source->stopped || (stop_asked && !is_receiving(source));
        if (!read_receipts(source, error) || !step_link(source, error))
            return false;
        write_output(source);
        if (is_finished(source))
            return check_ending(source, error);
        if (!source->pipes.in.ended)
            link_wake_on(&source->link, STDIN_FILENO, POLLIN);
        if (!stop_asked)
            link_wake_on(&source->link, signals_stop_fd(), POLLIN);
        link_wait(&source->link);
    }
}

static bool choose_window(struct source *source, const struct url *url, GError **error)
{
    int most = source->driver->max_window;
    int64_t batch_size = DEFAULT_BATCH_SIZE;

    if (!link_variable("INBOX_BATCH_SIZE", &batch_size, error))
        return false;
    source->window =
        (int)CLAMP(MIN(batch_size, most) * BATCHES_IN_WINDOW, LEAST_DEFAULT_WINDOW, most);
    if (!url_count(url, "prefetch", most, &source->window, error))
        return false;
    source->window_is_small = source->window < batch_size;
    if (source->window_is_small)
        log_warn("prefetch_small",
                 "a prefetch of %d cannot fill a batch of %" G_GINT64_FORMAT
                 ", so batches will be smaller",
                 source->window, batch_size);
    return true;
}

bool source_run(const struct source_driver *driver, const struct url *url, GError **error)
{
    struct source source = {
        .driver = driver,
        .rules.id_header = url_text(url, "id_header"),
        .rules.expects_events = g_strcmp0(g_getenv("INBOX_FORMAT"), "cloudevents") == 0,
        .rules.max_bytes = MESSAGE_DEFAULT_MAX_BYTES,
        .left = G_MAXINT64,
    };
    bool served;

    if (!url_flag(url, "trust_headers", &source.rules.trust_headers, error) ||
        !url_flag(url, "exact", &source.rules.exact, error) ||
        !link_variable("INBOX_MAX_BYTES", &source.rules.max_bytes, error) ||
        !link_variable("INBOX_LIMIT", &source.left, error) || !choose_window(&source, url, error))
        return false;
    signals_init();
    link_init(&source.link, &driver->link, url, &source);
    pipes_init(&source.pipes, STDOUT_FILENO, MAX_RECEIPT);
    delivery_init(&source.delivery);
    served = serve(&source, error);
    link_clear(&source.link);
    pipes_clear(&source.pipes);
    delivery_clear(&source.delivery);
    g_queue_clear_full(&source.pending, g_free);
    return served;
}
