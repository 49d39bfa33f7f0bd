/* The one error domain. Library code returns errors, and cli_fail() maps them to exit statuses. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define INBOX_ERROR (error_quark())

enum inbox_error {
    INBOX_ERROR_NOT_FOUND,   /* the thing named does not exist, or a check failed */
    INBOX_ERROR_USAGE,       /* the command line is wrong */
    INBOX_ERROR_DATA,        /* this input is at fault; other input may succeed */
    INBOX_ERROR_UNAVAILABLE, /* a server is unreachable; the same call may succeed later */
    INBOX_ERROR_IO,          /* a file or pipe failed */
    INBOX_ERROR_SETUP,       /* nothing will work until a person changes something */
    INBOX_ERROR_FENCED,      /* the lease that the call relied on is gone */
};

GQuark error_quark(void);

/* Set `error` and return false, for `return error_set(...)`. */
bool error_set(GError **error, enum inbox_error code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Move `cause` into `error` and return false. */
bool error_pass(GError **error, GError **cause);

/* False for a NULL error. */
bool error_is(const GError *error, enum inbox_error code);

/* The exit status that inbox(7) gives to this error. */
int error_exit_status(const GError *error);
