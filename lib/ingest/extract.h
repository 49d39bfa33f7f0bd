/* The --*-from options, which take members of a message from its payload or its headers. */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

struct extractor;

/* Fails with INBOX_ERROR_USAGE if an option's value is neither a path nor a header. */
struct extractor *extractor_new(const struct settings *settings, GError **error);
void extractor_free(struct extractor *extractor);

/* The payload as JSON, even if a source delivered it as text or bytes. Empty if it is not JSON. */
struct span extractor_json_of(const struct message *message);

/* Set the members, with their text in `arena`. Errors are those of ingest/fault.h. */
bool extractor_apply(struct extractor *extractor, struct message *message, GStringChunk *arena,
                     GError **error);

/*
 * Restore from `arrived` what the options read: the payload, and each member that stands for a
 * header that they name. The options then give the same results if the message's dead letter is
 * ingested again.
 */
void extractor_restore(const struct extractor *extractor, struct message *message,
                       const struct message *arrived);

/* Warn of each path or header that no message had, which is likely misspelt. */
void extractor_warn_of_unused(const struct extractor *extractor);
