/* A message, as every tool sees it. */
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/span.h"
#include "base/units.h"

#define MESSAGE_MAX_LINE (256 * MIB) /* an envelope, whatever the options; see base/limits.h */

/* The values are those of the column payload_kind. */
enum payload_kind {
    PAYLOAD_NONE = 0,   /* not given, or wiped */
    PAYLOAD_JSON = 'j', /* one value, on one line */
    PAYLOAD_TEXT = 't', /* UTF-8 */
    PAYLOAD_BYTES = 'b',
};

/* It owns nothing: its text is in an arena or a query's result. Absent members are NULL or 0. */
struct message {
    const char *id;
    const char *type;
    const char *version; /* a JSON string or number, as written; see message_version() */
    const char *tenant;
    const char *key;
    const char *content_type;
    const char *correlation_id;
    const char *causation_id;
    const char *traceparent;
    const char *tracestate;
    const char *headers; /* a JSON object, on one line */
    struct span payload;
    enum payload_kind payload_kind;
    bool has_priority;
    int32_t priority;
    int64_t visible_at_us;
    int64_t delay_ms;
    bool has_delay;
    int64_t expires_at_us;
    int64_t ttl_ms; /* until the message is stored, when it becomes expires_at_us */
    bool has_ttl;
    bool supersede;
    bool has_supersede;
    bool drops_conflict; /* "on_conflict":"drop", which is neither stored nor passed on */

    /* Added by the tools. */
    int32_t attempt;
    const char *inbox;
    int64_t seq;
    int64_t accepted_at_us;
};

/* The plain-text members, for code that treats them alike. The table ends with an empty entry. */
extern const struct message_field {
    const char *name;
    size_t offset;
    size_t limit;
} message_fields[];

static inline const char **message_field(const struct message *message,
                                         const struct message_field *field)
{
    return (const char **)((const char *)message + field->offset);
}

static inline bool message_has_expiry(const struct message *message)
{
    return message->expires_at_us || message->has_ttl;
}

/* Copy the expiry of `other` to `message`. If `other` has none, clear the expiry of `message`. */
void message_copy_expiry(struct message *message, const struct message *other);

/* Set visible_at_us, or expires_at_us, from an RFC 3339 time. */
bool message_parse_visibility(struct message *message, const char *text, GError **error);
bool message_parse_expiry(struct message *message, const char *text, GError **error);

/* Whether the store can take the message: it has an id and a payload, and no member is too long. */
bool message_check(const struct message *message, GError **error);

/* Drop each member that message_check() would refuse, to keep what is known of a bad message. */
void message_drop_unfit(struct message *message);

/* Copy a validated JSON value into `arena`, replacing each line break with a space. */
struct span message_keep_json(GStringChunk *arena, struct span value);

/* Copy a broker's body into `arena` as the payload: as JSON if it parses, else as text or bytes. */
void message_set_body(struct message *message, struct span body, GStringChunk *arena);

/* The version as text, in `arena`. NULL if there is none. */
const char *message_version(const struct message *message, GStringChunk *arena);

/* What log_about() needs. */
static inline struct log_subject message_subject(const struct message *message)
{
    return (struct log_subject){message->inbox, message->id, message->tenant, message->type,
                                message->attempt};
}

/* Roughly how many bytes of memory the message takes. */
size_t message_weight(const struct message *message);
