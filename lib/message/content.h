/* Searching what is stored of a message, for --contains and --where. */
#pragma once

#include "message/listing.h"

/*
 * Whether any member, payload or error of the listing has `text`, as it is or behind JSON's
 * escapes. inbox.may_contain, in SQL, must pass every message that this does.
 */
bool content_holds(const struct listing *listing, const char *text);

/* The same, for the id and the tenant alone. */
bool content_identity_holds(const struct message *message, const char *text);

/* The JSON value that a payload of any kind spells. False if it spells none. */
bool content_as_json(enum payload_kind kind, struct span payload, struct span *json);

/* Whether a JSON token is `value`, which is JSON, or the text of a string without its quotes. */
bool content_equals(struct span token, const char *value);
