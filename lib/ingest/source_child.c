#include "ingest/source_child.h"

#include "base/log.h"
#include "base/scan.h"
#include "message/source_event.h"
#include "os/child.h"
#include "os/lines.h"
#include "os/signals.h"
#include "os/writer.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define MAX_UNREAD_RECEIPTS (4 * MIB)
#define STALL_MS 5000     /* how long the source may leave that backlog unread */
#define TERM_DELAY_MS 250 /* between the last receipt of a run and TERM */
#define SETTLING_MS 60000 /* how long a source gets to finish if we were not told to stop */

struct source_child {
    struct intake *intake;
    const struct settings *settings;
    const char *name;
    struct source_result result;
    struct child *child; /* NULL once it has exited */
    int fd;
    struct lines lines;
    struct span partial_line; /* a last line that the source did not finish */
    struct writer receipts;
    size_t receipt_bytes; /* the total length of the receipts queued so far */
    struct receipt parts; /* the combined outcome so far of a split line's parts */
    bool ignored;         /* its further lines are not stored */
    bool no_receipts;     /* it gets no further receipts */
    bool answered;        /* all its lines are settled */
    bool stopped;         /* it was sent TERM */
    bool hurried;         /* it was sent TERM, and has only INTAKE_GRACE_MS to exit */
    int64_t stop_at_ms;
    int64_t stalled_at_ms;
    size_t least_backlog;
};

/*
 * Receipts are matched to messages by position, so none may follow a missing one. What the source
 * has already printed is still stored, since its broker may drop a message that is never
 * acknowledged.
 */
static void stop_at_refusal(struct source_child *source)
{
    g_autoptr(GError) error = NULL;

    error_set(&error, INBOX_ERROR_DATA,
              "the source %s sent a message that cannot be stored, even as a dead letter; neither "
              "that message nor the later ones are acknowledged",
              source->name);
    intake_fail(source->intake, &error);
    source->no_receipts = true;
    writer_finish(&source->receipts);
}

/*
 * Combine the outcomes of a split line's parts into one receipt. The line is quarantined if any
 * part is, else accepted if any part is, else a duplicate.
 */
static void answer_part(struct source_child *source, const struct batch *batch, size_t i)
{
    const struct input_info *info = batch_info(batch, i);
    enum receipt_outcome outcome = batch_outcome(batch, i);
    struct receipt *parts = &source->parts;

    if (outcome != RECEIPT_DUPLICATE && parts->outcome != RECEIPT_QUARANTINED)
        parts->outcome = outcome;
    parts->is_conflict =
        parts->outcome == RECEIPT_DUPLICATE && (parts->is_conflict || batch_is_conflict(batch, i));
    if (info->part != PART_LAST)
        return;
    parts->id = info->container_id;
    parts->inbox = batch->inbox;
    receipt_append(source->receipts.buffer, parts);
    *parts = (struct receipt){.outcome = RECEIPT_DUPLICATE};
}

static void on_settled(const struct batch *batch, void *data)
{
    struct source_child *source = data;
    GString *out = source->receipts.buffer;

    for (size_t i = 0; i < batch->settled && !source->no_receipts; i++) {
        size_t length = out->len;

        if (batch_outcome(batch, i) == RECEIPT_REFUSED) {
            stop_at_refusal(source);
            break;
        }
        if (batch_info(batch, i)->part == PART_WHOLE)
            batch_append_receipt(out, batch, i);
        else
            answer_part(source, batch, i);
        source->receipt_bytes += out->len - length;
    }
    writer_flush(&source->receipts);
}

static void on_exited(int status, void *data)
{
    struct source_child *source = data;

    source->child = NULL;
    source->result.status = status;
}

static char **set_count(char **environment, const char *name, int64_t count)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, count);

    return count > 0 ? g_environ_setenv(environment, name, text, true)
                     : g_environ_unsetenv(environment, name);
}

static char **make_environment(const struct source_child *source)
{
    const struct settings *settings = source->settings;
    char **environment = g_get_environ();

    if (settings->url)
        environment = g_environ_setenv(environment, "INBOX_URL", settings->url, true);
    environment =
        g_environ_setenv(environment, "INBOX_CONSUMER", intake_consumer(source->intake), true);
    environment = set_count(environment, "INBOX_BATCH_SIZE", settings->batch_size);
    environment = set_count(environment, "INBOX_MAX_BYTES", settings->max_bytes);
    environment = settings->format == FORMAT_CLOUDEVENTS
                      ? g_environ_setenv(environment, "INBOX_FORMAT", "cloudevents", true)
                      : g_environ_unsetenv(environment, "INBOX_FORMAT");
    environment = set_count(environment, "INBOX_ONE_OFF", settings->one_off);
    return set_count(environment, "INBOX_LIMIT", intake_wanted(source->intake));
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* Whether or not it succeeds, release() must follow. */
static bool spawn(struct source_child *source, const char *path, char *const *argv, GError **error)
{
    g_auto(GStrv) environment = make_environment(source);
    struct child_plan plan = {path, argv, environment, {-1, -1, STDERR_FILENO, -1}};
    int receipts = -1;

    if (child_pipe(&receipts, &plan.fds[STDIN_FILENO], true, error) &&
        child_pipe(&source->fd, &plan.fds[STDOUT_FILENO], false, error))
        source->child = child_spawn(&plan, on_exited, source, error);
    close_if_open(plan.fds[STDIN_FILENO]);
    close_if_open(plan.fds[STDOUT_FILENO]);
    writer_init(&source->receipts, receipts);
    lines_init(&source->lines, MESSAGE_MAX_LINE);
    return source->child;
}

static void release(struct source_child *source)
{
    close_if_open(source->fd);
    writer_clear(&source->receipts);
    lines_clear(&source->lines);
}

static bool is_ignored(const struct source_child *source)
{
    return source->ignored || intake_state(source->intake) >= INTAKE_AT_LIMIT;
}

static void take_input(struct source_child *source, struct span line)
{
    /*
     * Only a JSON object shows that the source has begun. Other text may be the usage message of a
     * program that is about to exit with 64.
     */
    if (line.data[0] == '{') {
        source->result.has_begun = true;
        intake_observe(source->intake, SOURCE_DELIVERED);
    }
    if (!is_ignored(source))
        intake_add(source->intake, &(struct input_reading){.text = line});
}

static void take_line(struct source_child *source, struct span line)
{
    struct source_event event = source_event_parse(line);

    switch (event.kind) {
    case SOURCE_EVENT_FLUSH:
        intake_flush(source->intake);
        break;
    case SOURCE_EVENT_ACK_FAILED:
        intake_count(source->intake, TALLY_ACK_FAILED_AFTER_ACCEPT, 1);
        break;
    case SOURCE_EVENT_REFUSED:
        intake_count(source->intake, (enum tally_counter)(TALLY_REFUSED + event.reason),
                     event.count);
        break;
    case SOURCE_EVENT_WAITING:
        intake_observe(source->intake, SOURCE_ABSENT);
        break;
    case SOURCE_EVENT_READY:
        source->result.has_begun = true;
        intake_observe(source->intake, SOURCE_READY);
        break;
    case SOURCE_EVENT_GROUP:
        intake_expect(source->intake, event.count);
        break;
    default:
        if (line.length)
            take_input(source, line);
    }
}

static void refuse_long_line(struct source_child *source)
{
    g_autoptr(GError) fault = NULL;

    if (is_ignored(source))
        return;
    error_set(&fault, INBOX_ERROR_DATA, "a line is longer than the hard limit of %d MiB",
              (int)(MESSAGE_MAX_LINE / MIB));
    intake_refuse(source->intake, (struct origin){0}, fault);
    intake_flush(source->intake);
}

/* Take the lines that have been read. False if some must wait for room. */
static bool take_lines(struct source_child *source)
{
    while (intake_has_room(source->intake)) {
        struct span line;
        struct span value;
        enum line_status status = lines_next(&source->lines, &line);

        if (status == LINE_NONE)
            return true;
        if (status == LINE_TOO_LONG)
            refuse_long_line(source);
        else if (source->lines.ended && !scan_value(line, &value, NULL))
            source->partial_line = scan_trim(line);
        else
            take_line(source, scan_trim(line));
    }
    return false;
}

static bool has_read_a_receipt(const struct source_child *source)
{
    int in_pipe = 0;

    ioctl(source->receipts.fd, FIONREAD, &in_pipe);
    return source->receipt_bytes > writer_backlog(&source->receipts) + (size_t)in_pipe;
}

/* Whether to pause reading until the source has caught up with its receipts. */
static bool is_behind(struct source_child *source)
{
    size_t backlog = writer_backlog(&source->receipts);

    if (backlog < MAX_UNREAD_RECEIPTS || !source->child || source->no_receipts) {
        source->stalled_at_ms = NEVER;
        return false;
    }
    if (source->stalled_at_ms == NEVER || backlog < source->least_backlog)
        source->stalled_at_ms = clock_ms() + STALL_MS;
    source->least_backlog = backlog;
    if (clock_ms() >= source->stalled_at_ms) {
        source->result.ending = has_read_a_receipt(source) ? SOURCE_STALLED : SOURCE_NEVER_READ;
        source->no_receipts = source->ignored = true;
        source->stalled_at_ms = NEVER;
    }
    return !source->no_receipts;
}

/*
 * Called when no more of the source's input will be stored. After the last commit, close the
 * source's stdin behind its last receipt.
 */
static void finish_answering(struct source_child *source)
{
    intake_flush(source->intake);
    if (source->answered || intake_is_busy(source->intake))
        return;
    source->answered = true;
    writer_finish(&source->receipts);
    source->stop_at_ms = clock_ms() + (is_ignored(source) ? TERM_DELAY_MS : SETTLING_MS);
}

static void stop_if_due(struct source_child *source)
{
    enum intake_state state = intake_state(source->intake);
    bool is_ending = state != INTAKE_OPEN && !is_ignored(source);
    bool hurry = state != INTAKE_OPEN && !source->hurried && signals_stop_asked();

    if (hurry || (!source->stopped && (is_ending || clock_ms() >= source->stop_at_ms))) {
        source->hurried = hurry || is_ignored(source);
        source->stopped = true;
        child_stop(source->child, source->hurried ? INTAKE_GRACE_MS : SETTLING_MS);
    }
}

static int64_t next_deadline_ms(const struct source_child *source)
{
    return MIN(source->stalled_at_ms,
               source->stopped || !source->child ? NEVER : source->stop_at_ms);
}

/* Read lines and write receipts until the source has exited and all its lines are settled. */
static void serve_until_exit(struct source_child *source)
{
    struct lines *lines = &source->lines;

    for (;;) {
        bool drained = take_lines(source);
        bool wanted = !is_behind(source) && drained && !lines->ended;

        if ((drained && lines->ended) || is_ignored(source))
            finish_answering(source);
        if (source->child) {
            stop_if_due(source);
        } else if (wanted) {
            /* A descendant that left the group may hold the pipe open for ever. */
            if (lines_read(lines, source->fd) < 0 || is_ignored(source))
                lines->ended = true;
            continue;
        } else if (source->answered && drained) {
            return;
        }
        if (intake_wait(source->intake, wanted ? source->fd : -1, next_deadline_ms(source)))
            lines_read(lines, source->fd);
    }
}

/*
 * An unfinished last line counts as input if the source exited with 0. A source that died will send
 * the line again.
 */
static void judge_partial_line(struct source_child *source)
{
    if (source->partial_line.length && source->result.status == 0) {
        source->no_receipts = true;
        take_line(source, source->partial_line);
    } else if (source->partial_line.length && !is_ignored(source)) {
        log_warn("line_dropped",
                 "the source %s died in the middle of a line; that line was not stored",
                 source->name);
    }
}

/* Our transports always say when they are ready, whether --from chose them or they follow --. */
static bool is_our_transport(const struct source_child *source)
{
    static const char *const names[] = {"inbox-amqp",       "inbox-http", "inbox-kafka",
                                        "inbox-servicebus", "inbox-sqs",  NULL};

    return g_strv_contains(names, source->name);
}

static void serve(struct source_child *source)
{
    intake_listen(source->intake, on_settled, source);
    intake_observe(source->intake, is_our_transport(source) ? SOURCE_ABSENT : SOURCE_STARTED);
    serve_until_exit(source);
    judge_partial_line(source);
    intake_observe(source->intake, SOURCE_ABSENT);
    intake_listen(source->intake, NULL, NULL);
    if (source->result.ending == SOURCE_EXITED && is_ignored(source))
        source->result.ending = SOURCE_DISMISSED;
}

bool source_child_run(struct intake *intake, const struct settings *settings,
                      const struct source_program *program, struct source_result *result,
                      GError **error)
{
    struct source_child source = {
        .intake = intake,
        .settings = settings,
        .name = program->name,
        .fd = -1,
        .parts.outcome = RECEIPT_DUPLICATE,
        .stop_at_ms = NEVER,
        .stalled_at_ms = NEVER,
    };
    bool started = spawn(&source, program->path, program->argv, error);

    if (started)
        serve(&source);
    release(&source);
    *result = source.result;
    return started;
}
