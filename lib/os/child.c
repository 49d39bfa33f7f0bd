#include "os/child.h"

#include "base/units.h"
#include "os/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct child {
    pid_t pid;
    _Atomic pid_t *place; /* in the memory shared with the watchdog */
    child_exited *exited;
    void *data;
    guint kill_timer;
    int64_t kill_at_ms;
};

static GHashTable *children; /* by pid */
static sigset_t ignored;     /* the signals that we ignore, which exec() would not reset */

/* Reap one child. Its group is killed first, while the pid cannot yet be reused. */
static bool reap_next(void)
{
    siginfo_t info = {0};
    struct child *found;
    struct child child;
    int status;

    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0 || !info.si_pid)
        return false;
    found = g_hash_table_lookup(children, GINT_TO_POINTER(info.si_pid));
    if (!found) /* an orphan that we inherited by being process 1 */
        return waitpid(info.si_pid, NULL, 0) > 0;
    child = *found;
    g_hash_table_remove(children, GINT_TO_POINTER(child.pid));
    kill(-child.pid, SIGKILL);
    if (child.place)
        *child.place = 0;
    waitpid(child.pid, &status, 0);
    g_clear_handle_id(&child.kill_timer, g_source_remove);
    child.exited(status, child.data);
    return true;
}

static gboolean on_sigchld(int fd, G_GNUC_UNUSED GIOCondition condition, G_GNUC_UNUSED void *data)
{
    struct signalfd_siginfo info;

    if (read(fd, &info, sizeof info) > 0) {
        /* Reap no more than exist now, or short-lived new children could starve the main loop. */
        for (guint left = g_hash_table_size(children) + 1; reap_next();) {
            if (--left == 0) {
                kill(getpid(), SIGCHLD);
                break;
            }
        }
    }
    return G_SOURCE_CONTINUE;
}

static void start_watching(void)
{
    sigset_t set;

    children = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    g_unix_fd_add(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), G_IO_IN, on_sigchld, NULL);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&ignored, number);
    }
}

/* Marks functions that run on the child's stack, which AddressSanitizer does not know about. */
#define IN_CHILD __attribute__((no_sanitize("address")))

struct spawn_state {
    const struct child_plan *plan;
    _Atomic pid_t *place;
    pid_t parent;
    int failure; /* the errno of exec() */
};

static void arrange_fds(const int *wanted)
{
    int fds[CHILD_FDS];

    /* First move the descriptors to high numbers, so that none overwrites another. */
    for (int i = 0; i < CHILD_FDS; i++)
        fds[i] = wanted[i] >= 0 && wanted[i] < CHILD_FDS ? fcntl(wanted[i], F_DUPFD, CHILD_FDS)
                                                         : wanted[i];
    for (int i = 0; i < CHILD_FDS; i++) {
        if (fds[i] >= 0) {
            dup2(fds[i], i);
            continue;
        }
        close(i);
        if (i <= STDERR_FILENO)
            open("/dev/null", O_RDWR);
    }
    closefrom(CHILD_FDS);
}

/*
 * Whether the file looks like text. A shell would also try to run an empty or a binary file, and
 * its exit status would pass for the program's.
 */
IN_CHILD static bool is_shell_script(const char *path)
{
    static char start[64];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 ? read(fd, start, sizeof start) : 0;

    return got > 0 && !memchr(start, '\0', (size_t)got);
}

/* Execute the program. Returns only on failure, with the errno. */
IN_CHILD static int execute(const struct child_plan *plan)
{
    char *const *envp = plan->envp ? plan->envp : environ;

    execve(plan->path, plan->argv, envp);
    if (errno != ENOEXEC)
        return errno;
    if (is_shell_script(plan->path))
        execvpe(plan->path, plan->argv, envp); /* with no #! line, this gives it to sh */
    return ENOEXEC;
}

/*
 * This runs in the child, which shares our memory while we wait. posix_spawn() works in the same
 * way, but it can neither register the group with the watchdog before the program runs, nor ask for
 * a signal when we die.
 */
IN_CHILD static int become(void *data)
{
    struct spawn_state *spawn = data;
    sigset_t none;

    setpgid(0, 0);
    if (spawn->place)
        *spawn->place = getpid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != spawn->parent)
        return 127;
    arrange_fds(spawn->plan->fds);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&ignored, number) == 1)
            signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    spawn->failure = execute(spawn->plan);
    return 127;
}

static bool is_shortage(int number)
{
    return number == EAGAIN || number == ENOMEM || number == EMFILE || number == ENFILE;
}

struct child *child_spawn(const struct child_plan *plan, child_exited *exited, void *data,
                          GError **error)
{
    static _Alignas(16) char stack[256 * KIB];
    struct spawn_state spawn = {.plan = plan, .place = watchdog_place(), .parent = getpid()};
    struct child *child;
    pid_t pid;

    if (!children)
        start_watching();
    pid = clone(become, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn);
    if (pid < 0 || spawn.failure) {
        int number = pid < 0 ? errno : spawn.failure;

        if (spawn.place)
            *spawn.place = 0;
        if (pid > 0)
            waitpid(pid, NULL, 0);
        error_set(error, is_shortage(number) ? INBOX_ERROR_IO : INBOX_ERROR_SETUP,
                  "cannot run %s: %s", plan->path, g_strerror(number));
        return NULL;
    }
    child = g_new(struct child, 1);
    *child = (struct child){.pid = pid, .place = spawn.place, .exited = exited, .data = data};
    g_hash_table_insert(children, GINT_TO_POINTER(pid), child);
    return child;
}

static gboolean on_kill_time(void *data)
{
    struct child *child = data;

    child->kill_timer = 0;
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL); /* it may have left its group */
    return G_SOURCE_REMOVE;
}

void child_stop(struct child *child, int64_t kill_after_ms)
{
    int64_t kill_at_ms = clock_ms() + kill_after_ms;

    if (!child->kill_at_ms) {
        kill(-child->pid, SIGTERM);
        kill(-child->pid, SIGCONT);
    } else if (kill_at_ms >= child->kill_at_ms) {
        return;
    }
    child->kill_at_ms = kill_at_ms;
    g_clear_handle_id(&child->kill_timer, g_source_remove);
    child->kill_timer =
        g_timeout_add((guint)CLAMP(kill_after_ms, 0, G_MAXINT), on_kill_time, child);
}

bool child_pipe(int *ours, int *theirs, bool we_write, GError **error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, INBOX_ERROR_IO, "cannot make a pipe: %s", g_strerror(errno));
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    fcntl(*ours, F_SETFL, O_NONBLOCK);
    return true;
}

char *child_describe(int status)
{
    const char *name = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;

    if (name)
        return g_strdup_printf("killed by SIG%s", name);
    if (WIFSIGNALED(status))
        return g_strdup_printf("killed by signal %d", WTERMSIG(status));
    return g_strdup_printf("exit status %d", WEXITSTATUS(status));
}
