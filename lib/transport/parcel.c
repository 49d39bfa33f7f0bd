#include "transport/parcel.h"

#include "base/scan.h"
#include "base/text.h"
#include "message/envelope.h"
#include "message/foreign.h"
#include "transport/delivery.h"
#include "transport/gzip.h"

struct packing {
    struct parcel *parcel;
    const struct parcel_rules *rules;
    struct message message; /* the parcel's, as it is sent */
    GArray *own;            /* its headers */
    bool is_event;
    GArray *headers;
    struct message remainder;
    GString *left_over; /* the remainder's headers */
};

struct parcel *parcel_parse(struct span line, GError **error)
{
    struct parcel *parcel = g_new0(struct parcel, 1);

    parcel->arena = g_string_chunk_new(1024);
    parcel->place.data = parcel;
    if (envelope_parse(line, parcel->arena, &parcel->message, NULL, error))
        message_check(&parcel->message, error);
    return parcel;
}

void parcel_free(struct parcel *parcel)
{
    g_string_chunk_free(parcel->arena);
    g_free(parcel);
}

struct span parcel_text(struct parcel *parcel, struct span value)
{
    struct span text;

    return value.data[0] == '"' && scan_string(value, parcel->arena, &text) ? text : value;
}

bool parcel_integer(struct span value, int64_t *integer)
{
    g_autofree char *text = scan_is_number(value) ? g_strndup(value.data, value.length) : NULL;

    return text && !g_str_equal(text, "-0") &&
           g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, integer, NULL);
}

const char *parcel_content_type(const struct parcel *parcel)
{
    const struct message *message = &parcel->message;

    if (message->content_type)
        return message->content_type;
    return message->payload_kind == PAYLOAD_JSON ? "application/json" : NULL;
}

const char *parcel_digest(struct parcel *parcel, const char *text)
{
    const char *tenant = parcel->message.tenant ? parcel->message.tenant : "";
    g_autofree char *both = g_strdup_printf("%zu:%s%s", strlen(tenant), tenant, text);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);

    return g_string_chunk_insert(parcel->arena, digest);
}

const char *parcel_fingerprint(struct parcel *parcel)
{
    struct message lasting = parcel->message;
    g_autoptr(GString) text = g_string_new(NULL);

    /* These may change from one attempt to the next. */
    lasting.traceparent = lasting.tracestate = NULL;
    lasting.seq = lasting.visible_at_us = lasting.delay_ms = lasting.priority = 0;
    lasting.expires_at_us = 0;
    text_append_integer(text, lasting.accepted_at_us);
    envelope_append(text, &lasting);
    return parcel_digest(parcel, text->str);
}

/* Whether one more header fits, leaving `spare` places and one more for HEADER_REMAINDER. */
static bool has_room(const struct packing *packing, size_t spare)
{
    size_t most = packing->rules->max_headers;

    return !most || packing->headers->len + spare + 1 < most;
}

static bool is_accepted(const struct packing *packing, const struct header *header)
{
    return !packing->rules->accepts || packing->rules->accepts(header);
}

static struct span quote(struct packing *packing, const char *text)
{
    g_autoptr(GString) json = g_string_new(NULL);

    text_append_json(json, span_of(text));
    return span_keep(packing->parcel->arena, span_of_string(json));
}

static void add_text(struct packing *packing, const char *name, const char *text)
{
    struct header header = {name, quote(packing, text)};

    g_array_append_val(packing->headers, header);
}

static void add_attribute(struct packing *packing, const char *name, struct span value)
{
    const char *prefix = packing->rules->event_prefix;
    g_autofree char *prefixed = g_strconcat(prefix ? prefix : "cloudEvents_", name, NULL);
    struct header header = {g_string_chunk_insert(packing->parcel->arena, prefixed), value};
    /* The id, the tenant and the content type must still find room. */
    size_t spare = 1U + (packing->message.tenant != NULL) + (packing->message.content_type != NULL);

    if (has_room(packing, spare) && is_accepted(packing, &header))
        g_array_append_val(packing->headers, header);
}

static const char *own_text(const struct packing *packing, const char *name)
{
    return header_text(header_find(packing->own, name), packing->parcel->arena);
}

/* The message's time header. NULL if it is invalid, since a consumer would refuse the event. */
static const char *own_time(const struct packing *packing)
{
    const char *text = own_text(packing, "time");
    int64_t us;

    return text && time_parse(text, &us, NULL) ? text : NULL;
}

/* The message's expiry as text, or NULL if it has none. */
static const char *expiry_time(const struct packing *packing)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (!packing->message.expires_at_us)
        return NULL;
    time_append(text, packing->message.expires_at_us);
    return g_string_chunk_insert(packing->parcel->arena, text->str);
}

/* Whether CloudEvents allows an attribute with this name and value. */
static bool may_be_attribute(const struct header *header)
{
    const char *name = header->name;
    int64_t integer;

    return *name && !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS)] &&
           (header->value.data[0] == '"' || span_is(header->value, "true") ||
            span_is(header->value, "false") || parcel_integer(header->value, &integer));
}

/*
 * A CloudEvent is sent in binary mode. Its extensions cannot be told from the other headers that
 * came with it, so each header that could be an extension is also sent as one.
 */
static void pack_event(struct packing *packing)
{
    const struct message *message = &packing->message;
    const struct {
        const char *name;
        const char *text;
    } known[] = {
        {"specversion", "1.0"},
        {"id", own_text(packing, "id")},
        {"source", own_text(packing, "source")},
        {"type", message->type},
        {"time", own_time(packing)},
        {"subject", own_text(packing, "subject")},
        {"dataschema", own_text(packing, "dataschema")},
        {"partitionkey", message->key},
        {FOREIGN_EVENT_EXPIRY, expiry_time(packing)},
        {"correlationid", message->correlation_id},
        {"causationid", message->causation_id},
        {"traceparent", message->traceparent},
        {"tracestate", message->tracestate},
        {"datacontenttype", NULL}, /* these two are the content type and the body */
        {"data", NULL},
    };
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        g_hash_table_add(names, (char *)known[i].name);
        if (known[i].text)
            add_attribute(packing, known[i].name, quote(packing, known[i].text));
    }
    for (guint i = packing->own->len; i-- > 0;) {
        const struct header *header = &g_array_index(packing->own, struct header, i);

        if (may_be_attribute(header) && g_hash_table_add(names, (char *)header->name))
            add_attribute(packing, header->name, header->value);
    }
}

/* Replace the message's headers with those that it would have had as a CloudEvent. */
static void pose_as_event(struct packing *packing)
{
    const struct message *message = &packing->message;
    g_autoptr(GString) source = g_string_new("/inbox/");
    g_autoptr(GString) time = g_string_new(NULL);

    g_string_append_uri_escaped(source, message->inbox ? message->inbox : "default", NULL, false);
    if (message->tenant)
        g_string_append_uri_escaped(g_string_append_c(source, '/'), message->tenant, NULL, false);
    if (message->accepted_at_us)
        time_append(time, message->accepted_at_us);
    g_array_append_vals(g_array_set_size(packing->own, 0),
                        ((struct header[]){{"id", quote(packing, message->id)},
                                           {"source", quote(packing, source->str)},
                                           {"time", quote(packing, time->str)}}),
                        3);
    if (!message->type)
        packing->message.type = "inbox.message";
}

GArray *parcel_attributes(struct parcel *parcel)
{
    static const struct parcel_rules rules = {.event_prefix = ""};
    g_autoptr(GArray) own = g_array_new(false, false, sizeof(struct header));
    struct packing packing = {parcel, &rules, parcel->message, own,
                              .headers = g_array_new(false, false, sizeof(struct header))};

    header_split(own, parcel->message.headers, parcel->arena);
    if (!header_is_event(&parcel->message, own, parcel->arena))
        pose_as_event(&packing);
    pack_event(&packing);
    return packing.headers;
}

static void pack_members(struct packing *packing)
{
    const struct message *message = &packing->message;
    const char *version = message_version(message, packing->parcel->arena);

    for (const struct message_field *field = header_members; field->name; field++) {
        const char *text = *message_field(message, field);

        if (text && has_room(packing, 0))
            add_text(packing, field->name, text);
        else
            *message_field(&packing->remainder, field) = text;
    }
    packing->remainder.version = message->version;
    if (version && has_room(packing, 0)) {
        add_text(packing, HEADER_VERSION, version);
        if (g_str_equal(header_version(version, packing->parcel->arena), message->version))
            packing->remainder.version = NULL;
    }
}

static bool comes_back_exactly(const struct packing *packing, struct span value)
{
    struct span text;
    int64_t integer;

    if (value.data[0] == '"')
        return scan_string(value, packing->parcel->arena, &text);
    return packing->rules->typed &&
           (span_is(value, "true") || span_is(value, "false") || parcel_integer(value, &integer));
}

/*
 * Whether a source would give a special meaning to one of the message's own headers. Such a header
 * is sent only inside the remainder. Otherwise an untrusted tenant-id, for example, could be
 * published as a trusted one.
 */
static bool would_mislead(const struct packing *packing, const struct header *header)
{
    return header_is_reserved(header->name) ||
           (packing->is_event && header_attribute(header->name)) ||
           (header_announces_gzip(header) && !gzip_begins(packing->message.payload));
}

static void pack_headers(struct packing *packing)
{
    for (guint i = 0; i < packing->own->len; i++) {
        const struct header *header = &g_array_index(packing->own, struct header, i);
        bool sent =
            has_room(packing, 0) && !would_mislead(packing, header) && is_accepted(packing, header);

        if (sent)
            g_array_append_vals(packing->headers, header, 1);
        if (!sent || !comes_back_exactly(packing, header->value))
            header_append(packing->left_over, header);
    }
    if (packing->left_over->len)
        packing->remainder.headers = g_string_append_c(packing->left_over, '}')->str;
}

/* Record the payload's kind in the remainder, if a source would guess another kind. */
static void pack_kind(struct packing *packing)
{
    const struct message *message = &packing->message;
    struct message guess = {.content_type = message->content_type};
    g_autoptr(GStringChunk) arena = g_string_chunk_new(64);

    delivery_set_body(&guess, message->payload, arena);
    if (guess.payload_kind == message->payload_kind)
        return;
    packing->remainder.payload_kind = message->payload_kind;
    packing->remainder.payload = span_of(message->payload_kind == PAYLOAD_JSON ? "null" : "");
}

GArray *parcel_headers(struct parcel *parcel, const struct parcel_rules *rules)
{
    g_autoptr(GString) left_over = g_string_new(NULL);
    g_autoptr(GString) remainder = g_string_new(NULL);
    g_autoptr(GArray) own = g_array_new(false, false, sizeof(struct header));
    struct packing packing = {
        .parcel = parcel,
        .rules = rules,
        .message = parcel->message,
        .own = own,
        .headers = g_array_new(false, false, sizeof(struct header)),
        .remainder = {.key = parcel->message.key,
                      .priority = parcel->message.priority,
                      .supersede = parcel->message.supersede},
        .left_over = left_over,
    };

    message_copy_expiry(&packing.remainder, &parcel->message);
    header_split(own, parcel->message.headers, parcel->arena);
    packing.is_event = header_is_event(&parcel->message, own, parcel->arena);
    if (packing.is_event) {
        /* In the JSON format, an event's data is JSON by default. Binary mode must say so. */
        packing.message.content_type = parcel_content_type(parcel);
        pack_event(&packing);
    }
    pack_members(&packing);
    pack_headers(&packing);
    pack_kind(&packing);
    envelope_append_open(remainder, &packing.remainder);
    if (remainder->len > 1 || rules->needs_remainder)
        add_text(&packing, HEADER_REMAINDER, g_string_append_c(remainder, '}')->str);
    return packing.headers;
}
