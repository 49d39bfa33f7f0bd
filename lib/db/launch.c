#include "db/launch.h"

#include "base/log.h"
#include "db/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#define DATA HOME_SERVER_PATH "/data"
#define UNFINISHED HOME_SERVER_PATH "/data.new"

struct launch {
    const struct home *home;
    int claim;
    int log;
    struct stat owner;
    char *binaries;
};

/* Runs in the child: leave the caller's terminal, reset signals, and drop root's privileges. */
static void detach(void *data)
{
    const struct stat *owner = data;
    sigset_t none;

    setsid();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (geteuid() == 0 && (setgroups(0, NULL) || setgid(owner->st_gid) || setuid(owner->st_uid)))
        _exit(EX_NOPERM);
}

/* Without `child`, nothing waits for the program. */
static bool spawn(struct launch *launch, const char *const *argv, GPid *child, GError **error)
{
    const char *environment[] = {"PATH=/usr/bin:/bin", NULL};
    GSpawnFlags flags = G_SPAWN_STDIN_FROM_DEV_NULL | (child ? G_SPAWN_DO_NOT_REAP_CHILD : 0);
    g_autoptr(GError) cause = NULL;

    return g_spawn_async_with_pipes_and_fds(
               "/", argv, environment, flags, detach, &launch->owner, -1, launch->log, launch->log,
               &launch->claim, &(int){HOME_SERVER_FD}, 1, child, NULL, NULL, NULL, &cause) ||
           error_set(error, INBOX_ERROR_SETUP, "cannot run %s as user %d: %s", argv[0],
                     (int)launch->owner.st_uid, cause->message);
}

static bool run(struct launch *launch, const char *const *argv, GError **error)
{
    GPid child;
    int status;

    signal(SIGCHLD, SIG_DFL);
    if (!spawn(launch, argv, &child, error))
        return false;
    return (waitpid(child, &status, 0) == child && status == 0) ||
           launch_explain(launch->home, error);
}

/* Build the cluster under a temporary name, so that an interrupted start can simply be repeated. */
static bool make_cluster(struct launch *launch, GError **error)
{
    g_autofree char *program = g_build_filename(launch->binaries, "initdb", NULL);
    const char *unfinished = UNFINISHED;
    const char *clear[] = {"/bin/rm", "-rf", unfinished, NULL};
    const char *configure[] = {
        "/bin/sh", "-c", "echo 'search_path = public' >>" UNFINISHED "/postgresql.conf", NULL};
    const char *initdb[] = {program,
                            "--username=inbox",
                            "--encoding=UTF8",
                            "--no-locale",
                            "--auth-local=trust",
                            "--auth-host=reject",
                            "--no-instructions",
                            unfinished,
                            NULL};

    log_info("db_creating", "creating a database in %s", launch->home->db_path);
    if (!run(launch, clear, error) || !run(launch, initdb, error) || !run(launch, configure, error))
        return false;
    if (renameat(launch->claim, "data.new", launch->claim, "data") != 0 ||
        fsync(launch->claim) != 0)
        return error_set(error, INBOX_ERROR_IO, "cannot finish %s/data: %s", launch->home->db_path,
                         g_strerror(errno));
    return true;
}

/*
 * After a crash or a reboot, the pid in these lock files may belong to another process, and
 * PostgreSQL would refuse to start. Holding the claim (see home_claim()) proves that no server of
 * ours is alive. A server that was started by hand records another data path, so its files are left
 * alone.
 */
static void remove_stale_locks(const struct launch *launch)
{
    g_autofree char *record = home_read(launch->home, "postmaster.pid");

    if (record && strstr(record, "\n" DATA "\n")) {
        unlinkat(launch->claim, "data/postmaster.pid", 0);
        unlinkat(launch->claim, ".s.PGSQL." HOME_PORT ".lock", 0);
    }
}

static bool sets_search_path(const struct home *home, const char *file)
{
    g_autofree char *settings = home_read(home, file);

    return settings && g_regex_match_simple("^[ \\t]*search_path\\b", settings,
                                            G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/*
 * PostgreSQL's default search path puts new tables in the schema that is named after the role,
 * which here is the toolkit's schema, so put public first. A cluster that has run with the default
 * may have the user's tables in our schema, so that schema stays on the path. NULL if the cluster's
 * own settings give a search path.
 */
static const char *search_path_option(const struct home *home)
{
    if (sets_search_path(home, "postgresql.conf") || sets_search_path(home, "postgresql.auto.conf"))
        return NULL;
    return "--search_path=public, \"$user\"";
}

/* Shared memory is kept in the cluster's files, since logind empties /dev/shm at a logout. */
static bool start_postgres(struct launch *launch, GError **error)
{
    g_autofree char *program = g_build_filename(launch->binaries, "postgres", NULL);
    const char *data = DATA;
    const char *postgres[] = {program,
                              "-D",
                              data,
                              "-k",
                              HOME_SERVER_PATH,
                              "-p",
                              HOME_PORT,
                              "--listen_addresses=",
                              "--unix_socket_permissions=0700",
                              "--fsync=on",
                              "--log_checkpoints=off",
                              "--dynamic_shared_memory_type=mmap",
                              search_path_option(launch->home),
                              NULL};

    remove_stale_locks(launch);
    return spawn(launch, postgres, NULL, error);
}

bool launch_server(const struct home *home, int claim, GError **error)
{
    g_autofree char *version = home_read(home, "PG_VERSION");
    g_autofree char *binaries = binaries_find(version ? g_strchomp(version) : NULL, error);
    struct launch launch = {.home = home, .claim = claim, .binaries = binaries};
    bool launched;

    if (!binaries)
        return false;
    launch.log = open(home->log_path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (launch.log < 0 || fstat(claim, &launch.owner) != 0)
        launched = error_set(error, INBOX_ERROR_IO, "cannot write %s: %s", home->log_path,
                             g_strerror(errno));
    else
        launched = (version || make_cluster(&launch, error)) && start_postgres(&launch, error);
    if (launch.log >= 0)
        close(launch.log);
    return launched;
}

bool launch_explain(const struct home *home, GError **error)
{
    g_autoptr(GRegex) fatal =
        g_regex_new("(?s:.*)(?:FATAL|PANIC|initdb: error): +(.*)(?:\n.*DETAIL: +(.*)\\.)?",
                    G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *log = NULL;
    g_autofree char *reason = NULL;

    if (g_file_get_contents(home->log_path, &log, NULL, NULL) &&
        g_regex_match(fatal, log, 0, &match))
        reason = g_match_info_expand_references(
            match, g_match_info_get_match_count(match) > 2 ? "\\1: \\2" : "\\1", NULL);
    return error_set(error, INBOX_ERROR_SETUP, "PostgreSQL did not start: %s (see %s)",
                     reason ? reason : "it gave no reason", home->log_path);
}
