/* Decompressing a body, within a limit. It does no I/O. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Whether the bytes begin with gzip's magic number. */
bool gzip_begins(struct span bytes);

/*
 * Decompress `bytes` and append the result to `out`. Fails with INBOX_ERROR_DATA if they are
 * damaged or `out` would grow past `limit`. The error is worded to follow "the body ".
 */
bool gzip_decode(struct span bytes, size_t limit, GString *out, GError **error);

/*
 * Whether a source's reason for quarantine is that the body exceeded gzip_decode()'s limit. The
 * reason reaches inbox-ingest only as text.
 */
bool gzip_was_too_long(const char *objection);
