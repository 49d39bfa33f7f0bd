/*
 * The steps from a delivery to an envelope, which delivery_envelope.c puts together. compressed.c
 * repeats a few of them. delivery.h explains members and facts.
 */
#pragma once

#include "message/foreign.h"
#include "transport/delivery.h"

/* delivery_headers.c */

/* The text of a publisher's header. NULL if the header is absent, empty or not text. */
const char *delivery_text(struct delivery *delivery, const char *name);

/* Whether a header with exactly this name, letter case included, has text. */
bool delivery_has(struct delivery *delivery, const char *name);

/* Move a header's text to a member. False, changing neither, if the header has no text. */
bool delivery_take(struct delivery *delivery, const char *name, const char **member);

/* Read the headers that stand for members, except the id and the tenant. */
void delivery_read_members(struct delivery *delivery);

/* Fill the members that are still absent from the headers that other frameworks use. */
void delivery_read_aliases(struct delivery *delivery);

/*
 * Read the tenant header. If it is not trusted it stays a header, with the spelling that the store
 * expects when it looks for conflicts.
 */
void delivery_read_tenant(struct delivery *delivery, bool trusted);

/*
 * Apply the remainder header (see header.h). Returns the kind of payload that the body was when it
 * was published, or PAYLOAD_NONE if the remainder does not say.
 */
enum payload_kind delivery_read_remainder(struct delivery *delivery);

/* Copy the members and headers of `other` over the delivery's, except its tenant and payload. */
void delivery_overlay(struct delivery *delivery, const struct message *other);

/* The remaining headers and the facts, as a JSON object in `scratch`. NULL if there are none. */
const char *delivery_join_headers(struct delivery *delivery);

/* delivery_foreign.c */

/* Parse the body as another system's envelope, and take the members and the payload from it. */
void delivery_read_structured(struct delivery *delivery, foreign_parser *parse, struct span body,
                              bool exact);

/* Whether the headers claim to be those of a CloudEvent in binary mode. */
bool delivery_is_binary_event(struct delivery *delivery);

void delivery_read_binary_event(struct delivery *delivery);

/* Drop the headers with a CloudEvents prefix among the first `count`. */
void delivery_drop_attributes(struct delivery *delivery, guint count);

/* delivery_body.c */

/* Decompress `body` into `buffer` if it has a gzip encoding. Returns the body to read. */
struct span delivery_decode(struct delivery *delivery, struct span body, int64_t max_bytes,
                            GString *buffer);

/* Drop the headers and facts that announce gzip. */
void delivery_drop_encoding(struct delivery *delivery);

/*
 * Make the body the payload, of this kind if the body allows. With PAYLOAD_NONE, a payload that is
 * already set stays, and otherwise the kind is guessed.
 */
void delivery_read_body(struct delivery *delivery, struct span body, enum payload_kind kind);
