/* A credential that may expire, and the ways in which transports obtain one. */
#pragma once

#include "base/units.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

#define CREDENTIAL_MAX_BYTES ((size_t)(64 * KIB))

struct credential {
    char **parts;       /* whatever its transport needs, ending with NULL */
    int64_t expires_us; /* since 1970; 0 if it is not known to expire */
};

/*
 * Split a command as a shell would, without expanding anything, and find its program. Free the
 * result with g_strfreev(). Errors never quote the arguments, which may be secret.
 */
char **credential_parse_command(const char *command, GError **error);

/*
 * Run a parsed command, and return its output without a byte order mark or surrounding space.
 * Errors never quote the output, and have the codes that renewal.h asks of an issuer. `deadline_ms`
 * is as for capture_run().
 */
char *credential_run_command(char **argv, const _Atomic int64_t *deadline_ms, GError **error);

/* Return a file's text without a byte order mark or surrounding space. Fails as INBOX_ERROR_IO. */
char *credential_read_file(const char *path, GError **error);

/* True for printable ASCII without spaces, which is safe in any protocol's header. */
bool credential_is_word(const char *text);
