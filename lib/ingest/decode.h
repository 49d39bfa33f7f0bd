/* From the bytes of an input to the message that they spell, before any option is applied to it. */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

/*
 * The message has a payload and may lack an id; its text is in `arena`. The names of an envelope's
 * unknown members are added to `unknown`. Errors are those of ingest/fault.h, and after one the
 * message holds what could be read, with a payload only if the whole body was.
 */
bool decode_input(const struct settings *settings, struct span input, GStringChunk *arena,
                  struct message *message, GPtrArray *unknown, GError **error);

/* Open the foreign envelope that --format says is in the payload, unless that has been done. */
bool decode_body(const struct settings *settings, GStringChunk *arena, struct message *message,
                 GError **error);

/*
 * After FAULT_BATCH the message's payload is an array. Make a copy of that message into the one
 * for `event`, an element of the array.
 */
bool decode_event(struct span event, GStringChunk *arena, struct message *message, GError **error);

/* Whether the payload is a JSON array. */
bool decode_is_array(const struct message *message);

/* Whether the payload looks like a CloudEvent, or an array of them, that has not been opened. */
bool decode_holds_events(const struct message *message);
