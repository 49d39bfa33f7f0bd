#include "ingest/stdin_guard.h"

#include "base/log.h"
#include "os/signals.h"

#include <glib-unix.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The commands of a pipeline start together, so its writer may not have written yet. */
#define WRITER_START_MS 1000

/*
 * The wait for a pipe that was probably meant to be read. It is limited because a process
 * supervisor may give us a pipe that stays empty for ever.
 */
#define SLOW_WRITER_SECONDS 30

/*
 * At end of file stdin is always readable, so it is checked on a timer instead of being watched. A
 * FIFO can still get a new writer, and a file can grow.
 */
#define RECHECK_MS 1000

/* What is typed while we are a background job is meant for the shell. */
static bool is_for_another_job(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

/* Check for data without consuming any, since the caller may want to read stdin afterwards. */
static bool has_data(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int waiting = 0;
    char byte;

    if (poll(&input, 1, 0) <= 0 || is_for_another_job())
        return false;
    if (pread(STDIN_FILENO, &byte, 1, lseek(STDIN_FILENO, 0, SEEK_CUR)) > 0)
        return true;
    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

static bool check_empty(GError **error)
{
    return !has_data() ||
           error_set(error, INBOX_ERROR_USAGE,
                     "there is data on stdin, but INBOX_FROM names a source: give - as the file to "
                     "read stdin, or redirect stdin from /dev/null to read the source");
}

static bool check_stdin(struct stdin_guard *guard)
{
    g_autoptr(GError) error = NULL;

    if (check_empty(&error))
        return true;
    intake_abort(guard->intake, &error);
    return false;
}

static gboolean on_readable(int fd, GIOCondition condition, void *data);

static gboolean watch(void *data)
{
    struct stdin_guard *guard = data;

    guard->watch = g_unix_fd_add(STDIN_FILENO, G_IO_IN, on_readable, guard);
    return G_SOURCE_REMOVE;
}

static gboolean on_readable(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    struct stdin_guard *guard = data;

    guard->watch = check_stdin(guard) ? g_timeout_add(RECHECK_MS, watch, guard) : 0;
    return G_SOURCE_REMOVE;
}

/* True if stdin is still open and empty after `ms`, and no stop was requested. */
static bool stays_silent(int ms)
{
    struct pollfd events[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                              {.fd = signals_stop_fd(), .events = POLLIN}};

    return poll(events, G_N_ELEMENTS(events), ms) == 0;
}

/* Whether the command line names a different inbox from INBOX_NAME, which goes with INBOX_FROM. */
static bool is_for_another_inbox(const char *inbox)
{
    const char *usual = g_getenv("INBOX_NAME");

    return usual && *usual && !g_str_equal(usual, inbox);
}

static void wait_for_writer(const char *inbox)
{
    if (isatty(STDIN_FILENO) || !stays_silent(WRITER_START_MS) || !is_for_another_inbox(inbox))
        return;
    log_warn("stdin_open",
             "the source in INBOX_FROM will be read into the inbox '%s', which differs from "
             "INBOX_NAME, unless data reaches stdin within %d seconds; give - as the file to read "
             "stdin, or redirect stdin from /dev/null to start at once",
             inbox, SLOW_WRITER_SECONDS);
    stays_silent(SLOW_WRITER_SECONDS * 1000);
}

bool stdin_guard_start(struct stdin_guard *guard, struct intake *intake, const char *inbox,
                       GError **error)
{
    wait_for_writer(inbox);
    if (!check_empty(error))
        return false;
    guard->intake = intake;
    watch(guard);
    return true;
}

void stdin_guard_finish(struct stdin_guard *guard)
{
    if (guard->watch)
        check_stdin(guard);
    g_clear_handle_id(&guard->watch, g_source_remove);
}
