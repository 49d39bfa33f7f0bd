#include "transport/http/post.h"

#include "base/text.h"
#include "message/envelope.h"
#include "message/foreign.h"
#include "transport/http/signature.h"

#include <zlib.h>

#define KEY_DIGITS 32

struct draft {
    const struct destination *destination;
    struct curl_slist *headers;
    GString *line;
};

static bool is_overridden(const struct draft *draft)
{
    const GPtrArray *given = draft->destination->headers;

    for (guint i = 0; i < given->len; i++) {
        if (g_ascii_strncasecmp(given->pdata[i], draft->line->str, draft->line->len) == 0)
            return true;
    }
    return false;
}

/* Begin a header's line. False if it is not to be sent. */
static bool begin_line(struct draft *draft, const char *name, const char *value)
{
    g_string_append(g_string_assign(draft->line, name), ": ");
    return value && !is_overridden(draft);
}

static void end_line(struct draft *draft)
{
    draft->headers = curl_slist_append(draft->headers, draft->line->str);
}

static bool is_plain(const char *text)
{
    const char *at = text;

    while (at && g_ascii_isprint(*at))
        at++;
    return at && !*at && text[strspn(text, " ")];
}

/* For a header that has a syntax of its own. A value that no header could hold is left out. */
static void add_plain(struct draft *draft, const char *name, const char *value)
{
    if (!is_plain(value) || !begin_line(draft, name, value))
        return;
    g_string_append(draft->line, value);
    end_line(draft);
}

/* Any text, percent-encoded as the HTTP binding of CloudEvents does it. */
static void add_encoded(struct draft *draft, const char *name, const char *value)
{
    if (!begin_line(draft, name, value))
        return;
    for (const char *at = value; *at; at++) {
        if (g_ascii_isgraph(*at) && *at != '%' && *at != '"')
            g_string_append_c(draft->line, *at);
        else
            g_string_append_printf(draft->line, "%%%02X", (unsigned char)*at);
    }
    end_line(draft);
}

static const char *content_type_of(const struct message *message)
{
    if (is_plain(message->content_type))
        return message->content_type;
    if (message->payload_kind == PAYLOAD_JSON)
        return "application/json";
    return message->payload_kind == PAYLOAD_TEXT ? "text/plain; charset=utf-8"
                                                 : "application/octet-stream";
}

/* Append a CloudEvent in structured mode, so that the signature covers the attributes too. */
static void append_event(GString *out, struct parcel *parcel)
{
    const struct message *message = &parcel->message;
    const char *content_type = content_type_of(message);
    g_autoptr(GArray) attributes = parcel_attributes(parcel);

    for (guint i = 0; i < attributes->len; i++)
        header_append(out, &g_array_index(attributes, struct header, i));
    text_append_json(g_string_append(out, ",\"datacontenttype\":"), span_of(content_type));
    if (message->payload_kind == PAYLOAD_TEXT && !foreign_may_be_json(content_type))
        text_append_json(g_string_append(out, ",\"data\":"), message->payload);
    else
        envelope_append_payload(
            out, "data", message->payload_kind == PAYLOAD_JSON ? PAYLOAD_JSON : PAYLOAD_BYTES,
            message->payload);
    g_string_append_c(out, '}');
}

static struct span make_body(struct draft *draft, struct parcel *parcel)
{
    g_autoptr(GString) body = NULL;

    if (draft->destination->format == POST_PAYLOAD) {
        add_plain(draft, "Content-Type", content_type_of(&parcel->message));
        return parcel->message.payload;
    }
    body = g_string_new(NULL);
    if (draft->destination->format == POST_ENVELOPE) {
        add_plain(draft, "Content-Type", "application/json");
        envelope_append(body, &parcel->message);
    } else {
        add_plain(draft, "Content-Type", FOREIGN_EVENT_TYPE "; charset=utf-8");
        append_event(body, parcel);
    }
    return span_keep(parcel->arena, span_of_string(body));
}

/*
 * The time of acceptance distinguishes the message from one with the same id in another database,
 * or after pruning. visible_at is included because a replay changes it. The payload only has to
 * distinguish a repaired dead letter from the original, so a checksum is enough.
 */
static const char *make_idempotency_key(struct parcel *parcel)
{
    const struct message *message = &parcel->message;
    const char *const names[] = {message->inbox, message->tenant, message->id, message->type};
    const gint64 numbers[] = {
        GINT64_TO_BE(message->accepted_at_us), GINT64_TO_BE(message->visible_at_us),
        GINT64_TO_BE(crc32_z(0, (const Bytef *)message->payload.data, message->payload.length))};
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(digest, (const guchar *)numbers, sizeof numbers);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *name = names[i] ? names[i] : "";

        g_checksum_update(digest, (const guchar *)name, (gssize)strlen(name) + 1);
    }
    return g_string_chunk_insert_len(parcel->arena, g_checksum_get_string(digest), KEY_DIGITS);
}

static void sign(struct draft *draft, const char *id, struct span body, int64_t now_s)
{
    const struct sender *sender = sender_find("standard");
    g_autofree char *time = g_strdup_printf("%" G_GINT64_FORMAT, now_s);
    g_autofree char *signature =
        signature_make(sender, draft->destination->keys->pdata[0],
                       &(struct signed_parts){span_of(id), span_of(time), body});
    g_autofree char *entry = g_strconcat(sender->prefix, signature, NULL);

    add_plain(draft, sender->id_header[0], id);
    add_plain(draft, sender->time_header[0], time);
    add_plain(draft, sender->proof_header[0], entry);
}

struct post post_make(const struct destination *destination, struct parcel *parcel, int64_t now_s)
{
    const struct message *message = &parcel->message;
    g_autoptr(GString) line = g_string_sized_new(128);
    struct draft draft = {destination, .line = line};
    const char *key = make_idempotency_key(parcel);
    struct span body = make_body(&draft, parcel);
    char attempt[16];

    g_snprintf(attempt, sizeof attempt, "%d", MAX(message->attempt, 1));
    add_plain(&draft, "User-Agent", "inbox/" INBOX_VERSION);
    add_plain(&draft, "Idempotency-Key", key);
    add_encoded(&draft, "Inbox-Id", message->id);
    add_encoded(&draft, "Inbox-Type", message->type);
    add_encoded(&draft, "Inbox-Tenant", message->tenant);
    add_encoded(&draft, "Inbox-Key", message->key);
    add_plain(&draft, "Inbox-Attempt", attempt);
    add_plain(&draft, "traceparent", message->traceparent);
    add_plain(&draft, "tracestate", message->traceparent ? message->tracestate : NULL);
    if (destination->keys->len)
        sign(&draft, key, body, now_s);
    for (guint i = 0; i < destination->headers->len; i++)
        draft.headers = curl_slist_append(draft.headers, destination->headers->pdata[i]);
    return (struct post){draft.headers, body.length ? body : span_of("")};
}
