#include "transport/publisher.h"

#include "base/log.h"
#include "os/signals.h"
#include "transport/pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define VERDICT_FD 3
#define MAX_PARCELS 2000
#define MAX_BYTES ((size_t)(8 * MIB))

/* A broker that has messages and answers for none of them for this long counts as unreachable. */
#define STALL_MS 30000

struct publisher {
    struct link link;
    struct pipes pipes;
    GQueue waiting;
    GQueue sent;
    size_t bytes;        /* of the parcels in both queues */
    int64_t progress_ms; /* when a parcel was last answered, or there was none to answer */
    guint jobs;          /* 0 unless the driver has set it */
    void (*break_off)(void *state, const struct parcel *parcel);
    bool stopped;
};

static struct verdict verdict_of(enum publisher_outcome outcome, const char *error)
{
    static const enum verdict_outcome outcomes[] = {
        [PUBLISHER_DONE] = VERDICT_DONE,     [PUBLISHER_HOLD] = VERDICT_SNOOZE,
        [PUBLISHER_SNOOZE] = VERDICT_SNOOZE, [PUBLISHER_RETRY] = VERDICT_RETRY,
        [PUBLISHER_DEAD] = VERDICT_DEAD,
    };

    return (struct verdict){.outcome = outcomes[outcome],
                            .hold = outcome == PUBLISHER_HOLD ? HOLD_WORKER : HOLD_NONE,
                            .after_ms = -1,
                            .error = error};
}

static void answer(struct publisher *publisher, GQueue *queue, struct parcel *parcel,
                   struct verdict verdict)
{
    verdict.seq = parcel->message.seq;
    verdict_append(publisher->pipes.out.buffer, &verdict);
    g_queue_unlink(queue, &parcel->place);
    publisher->bytes -= message_weight(&parcel->message);
    publisher->progress_ms = clock_ms();
    parcel_free(parcel);
    /* There may be room for more now, or a suspect's turn may have come. */
    link_wake_within(&publisher->link, 0);
}

void publisher_answer(struct publisher *publisher, struct parcel *parcel,
                      enum publisher_outcome outcome, const char *error)
{
    answer(publisher, &publisher->sent, parcel, verdict_of(outcome, error));
}

void publisher_give_verdict(struct publisher *publisher, struct parcel *parcel,
                            struct verdict verdict)
{
    answer(publisher, &publisher->sent, parcel, verdict);
}

void publisher_set_jobs(struct publisher *publisher, guint jobs,
                        void (*break_off)(void *state, const struct parcel *parcel))
{
    publisher->jobs = jobs;
    publisher->break_off = break_off;
}

const GList *publisher_sent(const struct publisher *publisher)
{
    return publisher->sent.head;
}

struct parcel *publisher_take(struct publisher *publisher)
{
    struct parcel *next = g_queue_peek_head(&publisher->waiting);
    const struct parcel *last = g_queue_peek_tail(&publisher->sent);

    if (!next || (last && (last->suspect || next->suspect)))
        return NULL;
    g_queue_push_tail_link(&publisher->sent, g_queue_pop_head_link(&publisher->waiting));
    next->failure = NULL;
    return next;
}

static guint count_parcels(const struct publisher *publisher)
{
    return publisher->waiting.length + publisher->sent.length;
}

static bool wants_input(const struct publisher *publisher)
{
    return !publisher->stopped && !publisher->pipes.in.ended &&
           count_parcels(publisher) < MAX_PARCELS &&
           (publisher->bytes < MAX_BYTES || count_parcels(publisher) <= publisher->jobs) &&
           writer_backlog(&publisher->pipes.out) < MAX_BYTES;
}

static bool add_line(struct publisher *publisher, struct span line, GError **error)
{
    g_autoptr(GError) fault = NULL;
    struct parcel *parcel = parcel_parse(line, &fault);

    if (fault && !parcel->message.seq) {
        parcel_free(parcel);
        g_prefix_error(&fault, "a line on stdin is not an envelope: ");
        return error_pass(error, &fault);
    }
    if (!count_parcels(publisher))
        publisher->progress_ms = clock_ms();
    g_queue_push_tail_link(&publisher->waiting, &parcel->place);
    publisher->bytes += message_weight(&parcel->message);
    if (fault)
        answer(publisher, &publisher->waiting, parcel, verdict_of(PUBLISHER_DEAD, fault->message));
    return true;
}

static struct parcel *find_parcel(const GQueue *queue, int64_t seq)
{
    for (const GList *link = queue->head; link; link = link->next) {
        if (((struct parcel *)link->data)->message.seq == seq)
            return link->data;
    }
    return NULL;
}

/* Cancel the parcel that the line names. If it has already been answered, nothing is needed. */
static void call_off(struct publisher *publisher, struct span line)
{
    g_autofree char *text = g_strndup(line.data, line.length);
    int64_t seq = g_ascii_strtoll(text + strlen(VERDICT_CALL_OFF), NULL, 10);
    struct verdict verdict = verdict_of(PUBLISHER_SNOOZE, "the request was cancelled");
    struct parcel *parcel;

    if ((parcel = find_parcel(&publisher->waiting, seq))) {
        answer(publisher, &publisher->waiting, parcel, verdict);
    } else if (publisher->break_off && (parcel = find_parcel(&publisher->sent, seq))) {
        publisher->break_off(publisher->link.state, parcel);
        answer(publisher, &publisher->sent, parcel, verdict);
    }
}

static bool read_input(struct publisher *publisher, GError **error)
{
    struct span line;

    if (wants_input(publisher))
        pipes_read(&publisher->pipes);
    while (!publisher->stopped && lines_next(&publisher->pipes.in, &line) != LINE_NONE) {
        if (span_begins_like(line, VERDICT_CALL_OFF))
            call_off(publisher, line);
        else if (line.length && !add_line(publisher, line, error))
            return false;
    }
    return true;
}

static void take_back(struct publisher *publisher, bool suspect)
{
    while (publisher->sent.length) {
        GList *place = g_queue_pop_tail_link(&publisher->sent);

        ((struct parcel *)place->data)->suspect |= suspect;
        g_queue_push_head_link(&publisher->waiting, place);
    }
}

static void blame(struct publisher *publisher, const char *error)
{
    link_reset(&publisher->link);
    if (publisher->sent.length == 1)
        publisher_answer(publisher, g_queue_peek_head(&publisher->sent), PUBLISHER_RETRY, error);
    take_back(publisher, true);
}

static bool check_progress(struct publisher *publisher, GError **error)
{
    int64_t left_ms = publisher->progress_ms + STALL_MS - clock_ms();

    if (!count_parcels(publisher) || publisher->jobs)
        return true;
    link_wake_within(&publisher->link, left_ms);
    return left_ms > 0 || error_set(error, INBOX_ERROR_UNAVAILABLE,
                                    "the broker has confirmed nothing for %ds", STALL_MS / 1000);
}

static bool step_link(struct publisher *publisher, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (link_step(&publisher->link, &cause) && check_progress(publisher, &cause))
        return true;
    if (error_is(cause, INBOX_ERROR_DATA) && publisher->sent.length) {
        blame(publisher, cause->message);
        return true;
    }
    if (error_is(cause, INBOX_ERROR_DATA))
        cause->code = INBOX_ERROR_UNAVAILABLE;
    if (publisher->link.one_off && !check_progress(publisher, NULL))
        return error_pass(error, &cause);
    take_back(publisher, false);
    return link_recover(&publisher->link, &cause, error);
}

/*
 * During an outage, a service snoozes its waiting parcels with a hold on the worker. A one-off run
 * keeps them, so that it either sends them or ends with an error.
 */
static void hold_in_outage(struct publisher *publisher)
{
    if (publisher->link.state || !publisher->link.outage || publisher->link.one_off)
        return;
    while (publisher->waiting.length)
        answer(publisher, &publisher->waiting, g_queue_peek_head(&publisher->waiting),
               verdict_of(PUBLISHER_HOLD, publisher->link.outage));
}

static bool is_finished(const struct publisher *publisher)
{
    return (publisher->stopped || publisher->pipes.in.ended) && !count_parcels(publisher) &&
           !writer_backlog(&publisher->pipes.out);
}

static bool serve(struct publisher *publisher, GError **error)
{
    for (;;) {
        publisher->stopped = signals_stop_asked();
        if (!read_input(publisher, error) || !step_link(publisher, error))
            return false;
        hold_in_outage(publisher);
        pipes_write(&publisher->pipes, &publisher->link);
        if (publisher->pipes.out.write_errno)
            return error_set(error, INBOX_ERROR_IO, "cannot write verdicts: %s",
                             g_strerror(publisher->pipes.out.write_errno));
        if (is_finished(publisher))
            return true;
        if (wants_input(publisher))
            link_wake_on(&publisher->link, STDIN_FILENO, POLLIN);
        if (!publisher->stopped)
            link_wake_on(&publisher->link, signals_stop_fd(), POLLIN);
        link_wait(&publisher->link);
    }
}

bool publisher_run(const struct link_driver *driver, const struct url *url, GError **error)
{
    int verdict_fd = fcntl(VERDICT_FD, F_GETFD) < 0 ? STDOUT_FILENO : VERDICT_FD;
    struct publisher publisher = {0};
    bool served;

    signals_init();
    link_init(&publisher.link, driver, url, &publisher);
    pipes_init(&publisher.pipes, verdict_fd, G_MAXSSIZE);
    served = serve(&publisher, error);
    /* What the broker confirmed before a failure need not be sent again. */
    pipes_write(&publisher.pipes, &publisher.link);
    publisher.link.failed |= !served;
    link_clear(&publisher.link);
    take_back(&publisher, false);
    while (publisher.waiting.length)
        parcel_free(g_queue_pop_head_link(&publisher.waiting)->data);
    pipes_clear(&publisher.pipes);
    return served;
}
