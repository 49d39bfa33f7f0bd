#include "os/watchdog.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct shared_memory {
    _Atomic int64_t deadline_ms;
    atomic_bool fired;
    size_t size;
    _Atomic pid_t groups[];
} * shared;

static int lifeline = -1; /* a byte means that the deadline moved; EOF means that we died */
static pid_t watchdog_pid;

static void kill_groups(void)
{
    for (size_t i = 0; i < shared->size; i++) {
        pid_t group = shared->groups[i];

        if (group > 0)
            kill(-group, SIGKILL);
    }
}

/*
 * Give the watchdog its own name and session, so that a kill aimed at the parent's name or group
 * misses it. Wipe its arguments too, since --db may hold a password.
 */
static void detach_and_rename(char **argv, int fd)
{
    char *end = argv[0] + strlen(argv[0]);

    setsid();
    prctl(PR_SET_NAME, "inbox-watchdog");
    for (char **word = argv + 1; *word; word++)
        end = *word + strlen(*word);
    memset(argv[0], 0, (size_t)(end - argv[0]));
    g_strlcpy(argv[0], "inbox-watchdog", (size_t)(end - argv[0]));
    dup2(fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
}

G_NORETURN static void watch(void)
{
    struct pollfd parent = {.fd = STDIN_FILENO, .events = POLLIN};
    char news[256];

    for (;;) {
        int64_t deadline_ms = shared->deadline_ms;
        int64_t left_ms = deadline_ms ? deadline_ms - clock_ms() : G_MAXINT;

        if (left_ms <= 0) {
            shared->fired = true;
            kill_groups();
            left_ms = 50; /* a child may have been starting */
        }
        /* poll() does not count time spent suspended, so sleep for a second at most. */
        if (poll(&parent, 1, (int)MIN(left_ms, 1000)) > 0 &&
            read(parent.fd, news, sizeof news) <= 0)
            break;
    }
    kill_groups();
    _exit(0);
}

bool watchdog_start(char **argv, size_t most_children, GError **error)
{
    size_t bytes = sizeof *shared + most_children * sizeof *shared->groups;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    if (memory == MAP_FAILED || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_set(error, INBOX_ERROR_IO, "cannot start the watchdog: %s", g_strerror(errno));
    shared = memory;
    shared->size = most_children;
    watchdog_pid = fork();
    if (watchdog_pid == 0) {
        detach_and_rename(argv, ends[0]);
        watch();
    }
    close(ends[0]);
    lifeline = ends[1];
    return watchdog_pid > 0 ||
           error_set(error, INBOX_ERROR_IO, "cannot start the watchdog: %s", g_strerror(errno));
}

void watchdog_stop(void)
{
    close(lifeline);
    if (watchdog_pid > 0)
        waitpid(watchdog_pid, NULL, 0);
}

void watchdog_set_deadline(int64_t at_ms)
{
    G_GNUC_UNUSED ssize_t written;

    shared->deadline_ms = at_ms;
    written = write(lifeline, "", 1); /* if the pipe is full, the watchdog will wake anyway */
}

bool watchdog_fired(void)
{
    return shared->fired;
}

void watchdog_forget(void)
{
    shared->fired = false;
}

_Atomic pid_t *watchdog_place(void)
{
    for (size_t i = 0; shared && i < shared->size; i++) {
        if (shared->groups[i] == 0)
            return &shared->groups[i];
    }
    return NULL;
}
