#include "os/capture.h"

#include "base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_EVERY_MS 20
#define PIPE_BYTES (64 * KIB)
#define KEPT_OF_STDERR ((size_t)(4 * KIB))

/* Give the child its own session, so that a prompt fails instead of waiting for the terminal. */
static void prepare_child(G_GNUC_UNUSED void *unused)
{
    sigset_t none;

    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void read_pipe(struct pollfd *end, GString *into)
{
    char bytes[PIPE_BYTES];
    ssize_t got = end->fd >= 0 ? read(end->fd, bytes, sizeof bytes) : -1;

    if (got > 0)
        g_string_append_len(into, bytes, got);
    if (got == 0) {
        close(end->fd);
        end->fd = -1;
    }
}

/*
 * Wait for the command to exit, not for the end of its output, since an agent that it started may
 * keep the pipes open.
 */
static bool collect_output(struct capture *capture, pid_t pid, struct pollfd *pipes, size_t most,
                           const _Atomic int64_t *deadline_ms)
{
    bool exited = false;

    while (!exited && capture->out->len <= most && clock_ms() < *deadline_ms) {
        poll(pipes, 2, CHECK_EVERY_MS);
        exited = waitpid(pid, &capture->status, WNOHANG) == pid;
        read_pipe(&pipes[0], capture->out);
        read_pipe(&pipes[1], capture->err);
        if (capture->err->len > KEPT_OF_STDERR)
            g_string_erase(capture->err, 0, (gssize)(capture->err->len - KEPT_OF_STDERR));
    }
    return exited;
}

bool capture_run(struct capture *capture, char **argv, char **envp, size_t most,
                 const _Atomic int64_t *deadline_ms, GError **error)
{
    struct pollfd pipes[] = {{.events = POLLIN}, {.events = POLLIN}};
    g_autoptr(GError) cause = NULL;
    bool exited;
    GPid pid;

    *capture = (struct capture){g_string_new(NULL), g_string_new(NULL), 0};
    if (!g_spawn_async_with_pipes(NULL, argv, envp, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL,
                                  &pid, NULL, &pipes[0].fd, &pipes[1].fd, &cause))
        return error_set(error, INBOX_ERROR_IO, "%s", cause->message);
    for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++)
        fcntl(pipes[i].fd, F_SETFL, O_NONBLOCK);
    exited = collect_output(capture, pid, pipes, most, deadline_ms);
    if (!exited) {
        kill(-pid, SIGKILL);
        waitpid(pid, &capture->status, 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++) {
        if (pipes[i].fd >= 0)
            close(pipes[i].fd);
    }
    if (capture->out->len > most)
        return error_set(error, INBOX_ERROR_DATA, "%s printed more than %zu bytes", argv[0], most);
    return exited || error_set(error, INBOX_ERROR_UNAVAILABLE,
                               "%s did not finish in time, and was killed", argv[0]);
}

void capture_clear(struct capture *capture)
{
    if (!capture->out)
        return;
    g_string_free(capture->out, true);
    g_string_free(capture->err, true);
}
