/*
 * Children of the main loop. Each leads a process group of its own, which is killed when it exits,
 * and it dies with us. It starts with default signal handling and no stray descriptors.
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
    int fds[CHILD_FDS]; /* what becomes its 0, 1, 2 and 3, or -1 for none; still the caller's */
};

/* Called once, with the status of waitpid(). The child is freed by then. */
typedef void child_exited(int status, void *data);

/* NULL if it never started: INBOX_ERROR_SETUP if that is the program's fault, else IO. */
struct child *child_spawn(const struct child_plan *plan, child_exited *exited, void *data,
                          GError **error);

/* TERM to its group now, and KILL after `kill_after_ms`. A later call can only bring KILL closer.
 */
void child_stop(struct child *child, int64_t kill_after_ms);

/* A pipe to a child (`we_write`) or from one. Our end does not block. */
bool child_pipe(int *ours, int *theirs, bool we_write, GError **error);

/* "exit status 3" or "killed by SIGSEGV". The caller frees it. */
char *child_describe(int status);
