/* The options that give a message what it does not have: --type, --key, --header and the like. */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

struct defaults;

/* Fails with INBOX_ERROR_USAGE for a bad --header. `settings` must outlive it. */
struct defaults *defaults_new(const struct settings *settings, GError **error);
void defaults_free(struct defaults *defaults);

/*
 * Fill in the missing members, except the id, and clear an earlier inbox's name, seq and attempt.
 */
void defaults_apply(const struct defaults *defaults, struct message *message, GStringChunk *arena);
