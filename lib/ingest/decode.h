/*
 * Decoding the bytes of an input into a message, before the defaults and the --*-from options are
 * applied. A "letter" here is an invalid dead letter that is being ingested again from a listing.
 */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

/*
 * Decode `input` into `message`, with its text in `arena`. The message has a payload, but may lack
 * an id. The names of an envelope's unknown members are added to `unknown`. Errors are those of
 * ingest/fault.h. After an error, the message holds what could be read, and has a payload only if
 * the whole body was read.
 */
bool decode_input(const struct settings *settings, struct span input, GStringChunk *arena,
                  struct message *message, GPtrArray *unknown, GError **error);

/* Unwrap the foreign envelope that --format says is in the payload, unless that has been done. */
bool decode_body(const struct settings *settings, GStringChunk *arena, struct message *message,
                 GError **error);

/*
 * After FAULT_BATCH, the message's payload is an array of CloudEvents. Turn `message`, a copy of
 * that message, into the message for `event`, which is one element of the array.
 */
bool decode_event(struct span event, GStringChunk *arena, struct message *message, GError **error);

/* Whether the payload is a JSON array. */
bool decode_is_array(const struct message *message);

/* Whether the payload looks like a CloudEvent, or an array of them, that is not yet unwrapped. */
bool decode_holds_events(const struct message *message);
