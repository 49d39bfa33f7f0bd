#include "db/home.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define HINT "set XDG_STATE_HOME to another directory"

bool home_find(struct home *home, GError **error)
{
    g_autofree char *state = g_canonicalize_filename(g_get_user_state_dir(), NULL);

    home->fd = -1;
    home->path = g_build_filename(state, "inbox", NULL);
    home->db_path = g_build_filename(home->path, "db", NULL);
    home->socket_path = g_build_filename(home->db_path, ".s.PGSQL." HOME_PORT, NULL);
    home->log_path = g_build_filename(home->path, "server.log", NULL);
    if (strlen(home->socket_path) >= sizeof((struct sockaddr_un){0}.sun_path))
        return error_set(error, INBOX_ERROR_SETUP, "the path %s is too long for a socket: " HINT,
                         home->socket_path);
    if (strchr(home->path, ','))
        return error_set(error, INBOX_ERROR_SETUP,
                         "the path %s has a comma, which a connection string cannot hold: " HINT,
                         home->path);
    return true;
}

bool home_exists(const struct home *home)
{
    return access(home->db_path, F_OK) == 0 || errno != ENOENT;
}

static int open_db(const struct home *home)
{
    return openat(home->fd, "db", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* PostgreSQL refuses to run as root, so a directory that root owns is given to another account. */
static bool hand_over(int fd)
{
    const struct passwd *account;
    struct stat status;

    if (fstat(fd, &status) != 0)
        return false;
    if (status.st_uid != 0)
        return true;
    account = getpwnam("postgres");
    if (!account)
        account = getpwnam("nobody");
    return account && fchown(fd, account->pw_uid, account->pw_gid) == 0;
}

bool home_enter(struct home *home, GError **error)
{
    int db = -1;
    bool entered = g_mkdir_with_parents(home->db_path, 0700) == 0 &&
                   (home->fd = open(home->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
                   flock(home->fd, LOCK_EX) == 0 && (db = open_db(home)) >= 0 && hand_over(db);

    if (!entered)
        error_set(error, INBOX_ERROR_SETUP, "cannot use %s: %s; " HINT, home->db_path,
                  g_strerror(errno));
    if (db >= 0)
        close(db);
    return entered;
}

int home_claim(const struct home *home)
{
    int fd = open_db(home);

    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

char *home_read(const struct home *home, const char *name)
{
    g_autofree char *path = g_build_filename(home->db_path, "data", name, NULL);
    char *contents = NULL;

    g_file_get_contents(path, &contents, NULL, NULL);
    return contents;
}

char *home_url(const struct home *home)
{
    g_autofree char *host = g_uri_escape_string(home->db_path, NULL, false);

    return g_strdup_printf("postgresql://inbox@%s:" HOME_PORT "/postgres", host);
}

void home_clear(struct home *home)
{
    if (home->path && home->fd >= 0)
        close(home->fd);
    g_free(home->path);
    g_free(home->db_path);
    g_free(home->socket_path);
    g_free(home->log_path);
}
