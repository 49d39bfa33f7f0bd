/* Decompressing the envelope of a delivery that was quarantined because its body was too long. */
#pragma once

#include "message/message.h"

/*
 * Decompress the payload as a transport does, and drop the headers that announce gzip. The new text
 * is in `arena`. If a transport would still reject the message, fail with INBOX_ERROR_DATA and
 * leave it unchanged. If the body is another system's envelope, the caller must parse that.
 */
bool compressed_open(struct message *message, int64_t max_bytes, GStringChunk *arena,
                     GError **error);
