#include "process/dispatch/handler.h"

#include "message/verdict.h"
#include "os/signals.h"
#include "os/watchdog.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/wait.h>
#include <unistd.h>

#define KILL_AFTER_MS 2000
#define TAIL_BYTES (VERDICT_MAX_ERROR - 512)
#define READ_BYTES (64 * KIB)

/*
 * How many reads a pipe gets after its process has exited. They cover more than a pipe holds, but
 * are limited so that a descendant that left the process group cannot keep us reading.
 */
#define LAST_READS 32

static void close_pipe(struct handler_pipe *pipe)
{
    g_clear_handle_id(&pipe->watch, g_source_remove);
    if (pipe->fd >= 0)
        close(pipe->fd);
    pipe->fd = -1;
    relay_finish(&pipe->relay);
}

static void keep_tail(struct handler *handler, struct span bytes)
{
    if (!handler->tail)
        handler->tail = g_string_new(NULL);
    span_append(handler->tail, bytes);
    if (handler->tail->len > TAIL_BYTES)
        g_string_erase(handler->tail, 0, (gssize)(handler->tail->len - TAIL_BYTES));
}

/* Read once. False if there is no more for now. */
static bool read_output(struct handler_pipe *pipe)
{
    char chunk[READ_BYTES];
    ssize_t got = pipe->fd >= 0 ? read(pipe->fd, chunk, sizeof chunk) : 0;

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            close_pipe(pipe);
        return false;
    }
    relay_write(&pipe->relay, (struct span){chunk, (size_t)got});
    if (pipe->relay.to == STDERR_FILENO)
        keep_tail(pipe->handler, (struct span){chunk, (size_t)got});
    return true;
}

static bool is_heard(const struct handler *handler)
{
    return !handler->fault && !handler->cancelled && !relay_failure();
}

static void pass_lines(struct handler *handler)
{
    enum line_status status;
    struct span line;

    while ((status = lines_next(&handler->verdicts, &line)) != LINE_NONE) {
        if (is_heard(handler))
            handler->events->line(handler->data, status == LINE_READY ? line : (struct span){0});
    }
}

static bool read_verdicts(struct handler_pipe *pipe)
{
    struct handler *handler = pipe->handler;
    ssize_t got = pipe->fd >= 0 ? lines_read(&handler->verdicts, pipe->fd) : 0;

    /* What the handler printed before a verdict must be passed on before that verdict counts. */
    if (got > 0 && handler->verdict_fd != STDOUT_FILENO)
        read_output(&handler->pipes[STDOUT_FILENO]);
    pass_lines(handler);
    if (handler->verdicts.ended)
        close_pipe(pipe);
    return got > 0;
}

static bool read_pipe(struct handler_pipe *pipe)
{
    bool has_verdicts = pipe == &pipe->handler->pipes[pipe->handler->verdict_fd];

    return has_verdicts ? read_verdicts(pipe) : read_output(pipe);
}

static gboolean on_readable(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    read_pipe(data);
    return G_SOURCE_CONTINUE;
}

static void read_the_rest(struct handler *handler)
{
    for (int fd = STDOUT_FILENO; fd < CHILD_FDS; fd++) {
        for (int reads = 0; reads < LAST_READS && read_pipe(&handler->pipes[fd]);)
            reads++;
        close_pipe(&handler->pipes[fd]);
    }
    if (handler->verdict_fd) {
        handler->verdicts.ended = true;
        pass_lines(handler);
    }
}

/* Whether the signal that stops us also ended the process. A supervisor may signal us all. */
static bool shares_our_stop(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;

    return (number == SIGTERM || number == SIGINT) && signals_stop_asked();
}

static enum ending_kind classify(const struct handler *handler, int status)
{
    if (handler->cancelled || relay_failure() || watchdog_fired())
        return ENDING_CANCELLED;
    if (handler->fault)
        return ENDING_CONDEMNED;
    if (shares_our_stop(status))
        return ENDING_CANCELLED;
    return WIFEXITED(status) ? ENDING_EXITED : ENDING_KILLED;
}

static char *explain(const struct handler *handler, enum ending_kind kind, int status)
{
    g_autofree char *what = handler->fault ? g_strdup(handler->fault) : child_describe(status);
    g_autofree char *tail =
        handler->tail ? verdict_error_text(span_of_string(handler->tail)) : NULL;

    if (!tail || !*g_strstrip(tail))
        return g_steal_pointer(&what);
    return kind == ENDING_EXITED ? g_steal_pointer(&tail) : g_strconcat(what, ": ", tail, NULL);
}

static void handler_free(struct handler *handler)
{
    for (int fd = STDOUT_FILENO; fd < CHILD_FDS; fd++)
        close_pipe(&handler->pipes[fd]);
    writer_clear(&handler->input);
    lines_clear(&handler->verdicts);
    if (handler->tail)
        g_string_free(handler->tail, true);
    g_free(handler->fault);
    g_free(handler);
}

static void on_child_exited(int status, void *data)
{
    struct handler *handler = data;
    g_autofree char *error = NULL;
    enum ending_kind kind;

    handler->child = NULL;
    g_queue_unlink(&handler->all->running, &handler->link);
    read_the_rest(handler);
    kind = classify(handler, status);
    if (kind != ENDING_EXITED || status != 0)
        error = explain(handler, kind, status);
    handler->events->ended(handler->data, &(struct ending){kind, WEXITSTATUS(status), error});
    handler_free(handler);
}

static bool open_pipes(struct handler *handler, int *theirs, GError **error)
{
    int input;

    for (int fd = STDOUT_FILENO; fd < CHILD_FDS; fd++)
        handler->pipes[fd] = (struct handler_pipe){handler, .fd = -1, .relay = {.to = fd}};
    if (!child_pipe(&input, &theirs[STDIN_FILENO], true, error))
        return false;
    writer_init(&handler->input, input);
    for (int fd = STDOUT_FILENO; fd <= MAX(STDERR_FILENO, handler->verdict_fd); fd++) {
        struct handler_pipe *pipe = &handler->pipes[fd];

        if (!child_pipe(&pipe->fd, &theirs[fd], false, error))
            return false;
        pipe->watch = g_unix_fd_add(pipe->fd, G_IO_IN, on_readable, pipe);
    }
    return true;
}

struct handler *handler_start(struct handlers *handlers, char *const *argv, char *const *envp,
                              const struct handler_events *events, void *data, GError **error)
{
    struct handler *handler = g_new(struct handler, 1);
    struct child_plan plan = {argv[0], argv, envp, {-1, -1, -1, -1}};

    *handler = (struct handler){.all = handlers, .events = events, .data = data};
    if (events->line) {
        handler->verdict_fd = (int)handlers->options->verdict_fd;
        lines_init(&handler->verdicts, VERDICT_MAX_LINE);
    }
    if (open_pipes(handler, plan.fds, error))
        handler->child = child_spawn(&plan, on_child_exited, handler, error);
    for (int fd = 0; fd < CHILD_FDS && plan.fds[fd] >= 0; fd++)
        close(plan.fds[fd]);
    if (!handler->child) {
        handler_free(handler);
        return NULL;
    }
    handler->link.data = handler;
    g_queue_push_tail_link(&handlers->running, &handler->link);
    handler_set_clock(handler, handlers->options->timeout_ms);
    return handler;
}

void handler_set_clock(struct handler *handler, int64_t ms)
{
    handler->deadline_ms = ms ? relay_clock_ms() + ms : 0;
}

void handler_condemn(struct handler *handler, const char *format, ...)
{
    va_list arguments;

    if (handler->fault)
        return;
    va_start(arguments, format);
    handler->fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (handler->child)
        child_stop(handler->child, KILL_AFTER_MS);
}

void handler_cancel(struct handler *handler)
{
    if (!handler->cancelled && handler->child)
        child_stop(handler->child, KILL_AFTER_MS);
    handler->cancelled = true;
}

void handlers_check_clocks(struct handlers *handlers, struct turn *turn)
{
    int64_t now_ms = relay_clock_ms();

    for (GList *link = handlers->running.head; link; link = link->next) {
        struct handler *handler = link->data;
        g_autofree char *timeout = NULL;

        if (!handler->deadline_ms || handler->fault)
            continue;
        if (handler->deadline_ms > now_ms) {
            turn_wake_at(turn, turn->now_ms + handler->deadline_ms - now_ms);
            continue;
        }
        timeout = duration_format(handlers->options->timeout_ms);
        handler_condemn(handler, "timed out after %s", timeout);
    }
}

void handlers_cancel(struct handlers *handlers, int64_t kill_after_ms)
{
    for (GList *link = handlers->running.head; link; link = link->next) {
        struct handler *handler = link->data;

        handler->cancelled = true;
        child_stop(handler->child, kill_after_ms);
    }
}
