/* Running a short command for what it prints. Unlike child.h, it needs no main loop. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Declare it `g_auto(capture_t) capture = {0};`. */
typedef struct capture {
    GString *out;
    GString *err; /* only the last few kilobytes */
    int status;   /* of waitpid() */
} capture_t;

/*
 * Run `argv`, whose first word is a path, with no stdin and no terminal, and block until it exits.
 * Any thread may call this. `deadline_ms` is a time of clock_ms(), and another thread may bring it
 * forward.
 *
 * The command's process group is killed at the deadline (INBOX_ERROR_UNAVAILABLE), or once it has
 * printed more than `most` bytes (INBOX_ERROR_DATA). INBOX_ERROR_IO means that it did not start.
 */
bool capture_run(struct capture *capture, char **argv, char **envp, size_t most,
                 const _Atomic int64_t *deadline_ms, GError **error);

void capture_clear(struct capture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(capture_t, capture_clear)
