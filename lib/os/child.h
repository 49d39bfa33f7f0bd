/*
 * Child processes that the main loop watches. Each leads its own process group, which is killed
 * when the child exits, and each child dies when this process does. A child starts with default
 * signal handling and no stray descriptors.
 *
 * Call these from the main thread only, after signals_init().
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define CHILD_FDS 4

struct child;

struct child_plan {
    const char *path; /* from program_find() */
    char *const *argv;
    char *const *envp;
    int fds[CHILD_FDS]; /* the child's descriptors 0 to 3, or -1 for none; the caller closes them */
};

/* Called once, with the status of waitpid(). The child is freed by then. */
typedef void child_exited(int status, void *data);

/*
 * NULL if the child never started. The error is INBOX_ERROR_SETUP if the program is at fault, and
 * otherwise INBOX_ERROR_IO.
 */
struct child *child_spawn(const struct child_plan *plan, child_exited *exited, void *data,
                          GError **error);

/*
 * Send TERM to the child's group now, and KILL after `kill_after_ms`. A later call can only bring
 * the KILL forward.
 */
void child_stop(struct child *child, int64_t kill_after_ms);

/* A pipe to a child (`we_write`) or from one. Our end does not block. */
bool child_pipe(int *ours, int *theirs, bool we_write, GError **error);

/* "exit status 3" or "killed by SIGSEGV". The caller frees it. */
char *child_describe(int status);
