/* A stored message with its state and history, as operators see it. */
#pragma once

#include "message/message.h"

enum listing_state {
    LISTING_READY,
    LISTING_SCHEDULED,
    LISTING_BLOCKED,
    LISTING_LEASED,
    LISTING_RETRYING,
    LISTING_DONE,
    LISTING_DEAD,
    LISTING_REMOVED, /* expired, superseded, purged or erased */
    LISTING_STATES,
};

/* It ends with NULL. */
extern const char *const listing_state_names[LISTING_STATES + 1];

/* Like a message, it owns nothing. */
struct listing {
    struct message message;
    enum listing_state state;
    const char *reason; /* why it is dead or removed */
    int64_t at_us;      /* when it is due, died or finished; 0 while it is leased */
    const char *errors; /* a JSON array, oldest first; NULL if it has none */
    const char *result; /* JSON: what the handler answered, if it is done and gave one */
    enum payload_kind original_kind;
    struct span original;   /* its first payload, if that was replaced */
    const char *claimed_id; /* the id that it came with, if it is or was a conflict */
    bool holds_key;         /* it is dead, and the next message of its key must wait for it */
    bool is_stripped;       /* its payload was pruned, purged or erased */
};

/* LISTING_STATES if `name` is not the name of a state. */
enum listing_state listing_state_parse(const char *name);

bool listing_is_invalid(const struct listing *listing);
bool listing_is_conflict(const struct listing *listing);

/*
 * Append the envelope with the listing's extra members, such as state and errors, and no newline.
 */
void listing_append(GString *out, const struct listing *listing);

/* The latest error, in `arena`. NULL if there is none. */
const char *listing_last_error(const struct listing *listing, GStringChunk *arena);
