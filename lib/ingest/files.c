#include "ingest/files.h"

#include "base/log.h"
#include "ingest/framer.h"
#include "ingest/sniff.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 65536

struct file_reader {
    struct intake *intake;
    struct framer *framer;
    const char *name;
    int64_t max_bytes;
    enum framing framing;
    int fd;
    bool is_stream; /* what is read from it cannot be read again */
    bool sniffed;
    bool ended;     /* no more is to be read */
    bool is_cut;    /* the run has stopped, and a stream may have had more to come */
    bool is_intact; /* it was neither rejected nor cut short */
    int64_t last_line;
    int64_t quota; /* once the run is stopping, the bytes still to read; before that, -1 */
};

static bool is_stdin(const char *name)
{
    return g_str_equal(name, "-");
}

static bool cannot_read(const char *name, int number, GError **error)
{
    return error_set(error, number == ENOENT ? INBOX_ERROR_NOT_FOUND : INBOX_ERROR_IO,
                     "cannot read %s: %s", name, g_strerror(number));
}

bool files_check(char *const *names, GError **error)
{
    for (; *names; names++) {
        if (is_stdin(*names))
            continue;
        if (g_uri_peek_scheme(*names) && strstr(*names, "://") && access(*names, F_OK) != 0)
            return error_set(error, INBOX_ERROR_USAGE,
                             "a URL is not a file: to consume from it, use --from URL");
        if (access(*names, R_OK) != 0)
            return cannot_read(*names, errno, error);
        if (g_file_test(*names, G_FILE_TEST_IS_DIR))
            return cannot_read(*names, EISDIR, error);
    }
    return true;
}

static void fail_to_read(struct file_reader *reader)
{
    g_autoptr(GError) error = NULL;

    cannot_read(reader->name, errno, &error);
    intake_fail(reader->intake, &error);
    reader->ended = true;
}

/* Fail the run, because exit status 0 would claim that the whole file is stored. */
static void fail_as_unread(struct intake *intake, const char *name, int64_t last_line)
{
    g_autoptr(GError) error = NULL;

    error_set(&error, INBOX_ERROR_IO,
              "stopped before the end of %s: what follows line %" G_GINT64_FORMAT " is not stored",
              name, last_line);
    intake_fail(intake, &error);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static int64_t bytes_waiting(int fd)
{
    int bytes = 0;

    return ioctl(fd, FIONREAD, &bytes) == 0 ? bytes : 0;
}

static bool is_usable(struct file_reader *reader, struct span head)
{
    const char *problem = NULL;

    if (!reader->sniffed)
        problem = reader->framing == FRAMING_LINES ? sniff_text(head) : sniff(head);
    reader->sniffed = true;
    if (problem) {
        log_error("not_json", "%s is %s (nothing from it was stored)", reader->name, problem);
        reader->is_intact = false;
    }
    return !problem;
}

static void read_chunk(struct file_reader *reader)
{
    char chunk[READ_BYTES];
    ssize_t got = read(reader->fd, chunk, sizeof chunk);

    if (got < 0) {
        if (errno != EAGAIN && errno != EINTR)
            fail_to_read(reader);
    } else if (got == 0 || !is_usable(reader, (struct span){chunk, (size_t)got})) {
        framer_end(reader->framer);
        reader->ended = true;
    } else {
        framer_feed(reader->framer, (struct span){chunk, (size_t)got});
        if (reader->is_stream && !is_readable(reader->fd))
            framer_pause(reader->framer);
        if (reader->quota > 0)
            reader->quota = MAX(reader->quota - got, 0);
    }
}

/* Read what was in the pipe when the stop came, since its writer assumes it was delivered. */
static void read_after_stop(struct file_reader *reader)
{
    if (reader->quota < 0)
        reader->quota = reader->is_stream ? bytes_waiting(reader->fd) : 0;
    if (reader->quota > 0 && is_readable(reader->fd)) {
        read_chunk(reader);
        return;
    }
    if (bytes_waiting(reader->fd) != 0)
        fail_as_unread(reader->intake, reader->name, reader->last_line);
    else
        framer_end(reader->framer);
    reader->is_cut = reader->is_stream;
    reader->ended = true;
}

/* Half a line of text, or half a number in an array, would pass for a whole one. */
static bool may_be_cut(const struct file_reader *reader, const struct frame *frame)
{
    if (!frame->is_open)
        return false;
    if (reader->framing == FRAMING_LINES)
        return reader->is_cut;
    return reader->framing == FRAMING_ELEMENTS && frame->is_element;
}

static void take_frame(struct file_reader *reader, const struct frame *frame)
{
    struct origin origin = {reader->name, frame->line};

    reader->last_line = frame->line;
    if (frame->kind == FRAME_VALUE) {
        struct input_reading reading = {
            .text = frame->text,
            .origin = origin,
            .is_element = frame->is_element && reader->framing == FRAMING_ELEMENTS,
            .is_cut = may_be_cut(reader, frame),
        };

        intake_add(reader->intake, &reading);
    } else if (frame->kind == FRAME_TOO_LONG) {
        g_autoptr(GError) fault = NULL;

        fault_too_long(&fault, reader->max_bytes);
        intake_refuse(reader->intake, origin, fault);
    } else {
        log_error("cut_short",
                  "%s:%" G_GINT64_FORMAT ": this array is never closed: is the file cut short?",
                  reader->name, frame->line);
        reader->is_intact = false;
    }
}

static void read_all(struct file_reader *reader)
{
    struct intake *intake = reader->intake;
    struct frame frame;

    while (intake_state(intake) < INTAKE_AT_LIMIT) {
        if (!intake_has_room(intake))
            intake_wait(intake, -1, NEVER);
        else if (framer_next(reader->framer, &frame))
            take_frame(reader, &frame);
        else if (reader->ended)
            break;
        else if (intake_state(intake) != INTAKE_OPEN)
            read_after_stop(reader);
        else if (intake_wait(intake, reader->fd, NEVER))
            read_chunk(reader);
    }
}

static enum framing choose_framing(const struct intake *intake, const struct settings *settings)
{
    if (settings->format == FORMAT_LINES)
        return FRAMING_LINES;
    if (intake_takes_top_level(intake))
        return FRAMING_ELEMENTS;
    return settings->format == FORMAT_RAW ? FRAMING_VALUES : FRAMING_ENVELOPES;
}

static bool read_file(struct intake *intake, const struct settings *settings, const char *name)
{
    enum framing framing = choose_framing(intake, settings);
    g_autoptr(framer_t) framer = framer_new(settings->max_bytes, framing);
    struct stat status;
    struct file_reader reader = {
        .intake = intake,
        .framer = framer,
        .name = is_stdin(name) ? "stdin" : name,
        .max_bytes = settings->max_bytes,
        .framing = framing,
        /* Without O_NONBLOCK, a FIFO that has no writer yet would keep us from hearing a stop. */
        .fd = is_stdin(name) ? STDIN_FILENO : open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        .is_intact = true,
        .quota = -1,
    };

    if (reader.fd < 0 || fstat(reader.fd, &status) != 0) {
        fail_to_read(&reader);
        return true;
    }
    if (isatty(reader.fd))
        log_info("reading", "reading from the terminal; end with Ctrl-D, or see --help");
    reader.is_stream = !S_ISREG(status.st_mode);
    intake_set_idle_clock(intake, true);
    read_all(&reader);
    if (!is_stdin(name))
        close(reader.fd);
    return reader.is_intact;
}

bool files_read(struct intake *intake, const struct settings *settings, char *const *names)
{
    bool all_intact = true;

    for (; *names && intake_state(intake) == INTAKE_OPEN; names++)
        all_intact &= read_file(intake, settings, *names);
    if (*names && intake_state(intake) < INTAKE_AT_LIMIT)
        fail_as_unread(intake, *names, 0);
    return all_intact;
}
