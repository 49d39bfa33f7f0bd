/*
 * Where the private database lives:
 *
 *   STATE/inbox/        private to the user; locked by the inbox-db that is running
 *     server.log
 *     db/               owned by the server's account; locked while any server process lives
 *       .s.PGSQL.5432
 *       data/
 *
 * The server gets db/ as a descriptor, not by its path. So root's server, which must run under
 * another account, works below a home directory that this account cannot enter.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define HOME_SERVER_FD 3
#define HOME_SERVER_PATH "/proc/self/fd/3"
#define HOME_PORT "5432"

typedef struct home {
    char *path;
    char *db_path;
    char *socket_path;
    char *log_path;
    int fd;
} home_t;

/* Work out the paths. Nothing is created. */
bool home_find(struct home *home, GError **error);

bool home_exists(const struct home *home);

/* Create the directories if need be, and wait until no other inbox-db is at work there. */
bool home_enter(struct home *home, GError **error);

/*
 * Lock db/ and return the descriptor, the "claim", for the server to inherit. Returns -1 while
 * another process still holds a claim.
 */
int home_claim(const struct home *home);

/* The contents of a file in db/data, or NULL. The caller frees it. */
char *home_read(const struct home *home, const char *name);

/* The connection string. The caller frees it. */
char *home_url(const struct home *home);

void home_clear(struct home *home);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(home_t, home_clear)
