/* A message as a line of JSON. inbox-envelope(5) is the format. */
#pragma once

#include "message/message.h"

/*
 * Read an envelope into `message`, with its text in `arena`. A missing id or payload is left for
 * message_check(). After an error, `message` still has every member that could be read.
 *
 * Unknown members join the headers, and their names, as JSON strings in `arena`, are added to
 * `unknown` unless that is NULL. An empty string is an absent member. `inbox`, `seq`, `attempt`
 * and `accepted_at` are read when they make sense; the other members that tools add are skipped.
 */
bool envelope_parse(struct span text, GStringChunk *arena, struct message *message,
                    GPtrArray *unknown, GError **error);

/* Append the envelope and a newline. */
void envelope_append(GString *out, const struct message *message);

/* Append the envelope without its closing brace, so that the caller can add members. */
void envelope_append_open(GString *out, const struct message *message);

/* Append `,"NAME":` and a payload, with "_text" or "_base64" after the name as its kind needs. */
void envelope_append_payload(GString *out, const char *name, enum payload_kind kind,
                             struct span payload);
