/* Searching what is stored of a message, for --contains and --where. */
#pragma once

#include "message/listing.h"

/*
 * Whether any member, payload or error of the listing contains `text`, literally or once JSON
 * escapes are decoded. inbox.may_contain, in SQL, must pass every message that this function does.
 */
bool content_holds(const struct listing *listing, const char *text);

/* Like content_holds(), but search only the id and the tenant. */
bool content_identity_holds(const struct message *message, const char *text);

/* Read a payload of any kind as a JSON value. False if it is not JSON. */
bool content_as_json(enum payload_kind kind, struct span payload, struct span *json);

/* Whether a JSON token equals `value`, which is either JSON or a string without its quotes. */
bool content_equals(struct span token, const char *value);
