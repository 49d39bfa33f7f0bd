#include "transport/servicebus/sections.h"

#include "base/scan.h"
#include "transport/servicebus/peer.h"
#include "transport/servicebus/values.h"

#define AZURE_MAX_ID 128
#define AZURE_MAX_HEADER ((size_t)(32 * KIB))
#define AZURE_MAX_HEADERS ((size_t)(64 * KIB))

/* The descriptors of the sections that make up a body. */
#define SECTION_DATA 0x75
#define SECTION_SEQUENCE 0x76
#define SECTION_VALUE 0x77

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pn_data_t, pn_data_free)

/* Properties that become headers, and properties again when the message is published. */
static const struct {
    const char *header;
    const char *(*get)(pn_message_t *message);
    int (*set)(pn_message_t *message, const char *text);
} passed_on[] = {
    {"amqp_content_encoding", pn_message_get_content_encoding, pn_message_set_content_encoding},
    {"amqp_reply_to", pn_message_get_reply_to, pn_message_set_reply_to},
    {"amqp_reply_to_group_id", pn_message_get_reply_to_group_id, pn_message_set_reply_to_group_id},
};

static bool read_headers(struct delivery *delivery, pn_data_t *map)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) json = g_string_new(NULL);
    bool whole = true;

    for (bool open = value_enter_map(map); open && value_next_in_map(map, name);) {
        whole &= value_append_json(g_string_truncate(json, 0), map);
        delivery_add_header(delivery, span_of_string(name), span_of_string(json));
    }
    return whole;
}

static void read_id(struct delivery *delivery, const char **member, const char *name, pn_msgid_t id)
{
    g_autoptr(GString) text = g_string_new(NULL);

    value_append_plain(text, id);
    delivery_set(delivery, member, name, span_of_string(text));
}

static struct span optional(const char *text)
{
    return span_of(text ? text : "");
}

static void add_fact(struct delivery *delivery, const char *name, const char *text)
{
    if (text && *text)
        delivery_add_fact(delivery, name, delivery_bytes(delivery, span_of(text)));
}

/* The properties that no member stands for. */
static void read_facts(struct delivery *delivery, pn_message_t *decoded)
{
    pn_timestamp_t created_ms = pn_message_get_creation_time(decoded);
    pn_bytes_t user = pn_message_get_user_id(decoded);

    add_fact(delivery, "amqp_to", pn_message_get_address(decoded));
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        add_fact(delivery, passed_on[i].header, passed_on[i].get(decoded));
    if (user.size)
        delivery_add_fact(delivery, "amqp_user_id",
                          delivery_bytes(delivery, (struct span){user.start, user.size}));
    if (created_ms)
        delivery_add_fact(delivery, "amqp_timestamp", delivery_time(delivery, created_ms));
}

static void read_properties(struct delivery *delivery, pn_message_t *decoded)
{
    struct message *message = &delivery->message;

    read_id(delivery, &message->id, "amqp_message_id", pn_message_get_id(decoded));
    read_id(delivery, &message->correlation_id, "amqp_correlation_id",
            pn_message_get_correlation_id(decoded));
    delivery_set(delivery, &message->type, "amqp_subject",
                 optional(pn_message_get_subject(decoded)));
    delivery_set(delivery, &message->content_type, "amqp_content_type",
                 optional(pn_message_get_content_type(decoded)));
    delivery_set_key(delivery, optional(pn_message_get_group_id(decoded)));
    message->priority = pn_message_get_priority(decoded) - PN_DEFAULT_PRIORITY;
}

/* Return the section's descriptor, whether sent as a number or a name, and move to its content. */
static uint64_t open_section(pn_data_t *section)
{
    static const char *const names[] = {"amqp:data:binary", "amqp:amqp-sequence:list",
                                        "amqp:amqp-value:*"};
    pn_atom_t descriptor;

    pn_data_rewind(section);
    if (!pn_data_next(section) || !pn_data_enter(section) || !pn_data_next(section))
        return 0;
    descriptor = pn_data_get_atom(section);
    if (!pn_data_next(section))
        return 0;
    for (size_t i = 0; value_is_bytes(descriptor.type) && i < G_N_ELEMENTS(names); i++) {
        if (span_is(value_bytes(descriptor), names[i]))
            return SECTION_DATA + i;
    }
    return descriptor.type == PN_ULONG ? descriptor.u.as_ulong : 0;
}

/* Merge two adjacent JSON arrays in `body`. The second begins at `joint`. */
static void join_lists(GString *body, size_t joint)
{
    bool one_is_empty = joint == strlen("[]") || body->len - joint == strlen("[]");

    g_string_erase(body, (gssize)joint - 1, (gssize)strlen("]["));
    if (!one_is_empty)
        g_string_insert_c(body, (gssize)joint - 1, ',');
}

static bool append_section(GString *body, pn_data_t *section, uint64_t kind)
{
    size_t joint = body->len;

    if (value_is_bytes(pn_data_type(section))) {
        span_append(body, value_bytes(pn_data_get_atom(section)));
        return true;
    }
    if (!value_append_json(body, section))
        return false;
    if (kind == SECTION_SEQUENCE && joint && body->str[joint - 1] == ']' && body->str[joint] == '[')
        join_lists(body, joint);
    return true;
}

/* A body may come in several sections, of which pn_message_decode() keeps one. */
static bool read_body(struct span encoded, GString *body)
{
    g_autoptr(pn_data_t) section = pn_data(16);

    while (encoded.length) {
        ssize_t used = pn_data_decode(section, encoded.data, encoded.length);
        uint64_t kind;

        if (used <= 0)
            return false;
        kind = open_section(section);
        if (kind >= SECTION_DATA && kind <= SECTION_VALUE && !append_section(body, section, kind))
            return false;
        encoded = span_between(encoded.data + used, encoded.data + encoded.length);
        pn_data_clear(section);
    }
    return true;
}

int64_t sections_read(struct delivery *delivery, struct span encoded, GString *body)
{
    g_autoptr(pn_message_t) decoded = pn_message();
    bool is_decoded =
        encoded.length && pn_message_decode(decoded, encoded.data, encoded.length) == 0;
    pn_data_t *annotations = pn_message_annotations(decoded);

    if (!is_decoded || !read_headers(delivery, pn_message_properties(decoded)) ||
        !read_body(encoded, body)) {
        delivery_reject(delivery,
                        "the AMQP 1.0 message cannot be read, and is kept as it was sent");
        span_append(g_string_truncate(body, 0), encoded);
    }
    if (!is_decoded)
        return 0;
    read_properties(delivery, decoded);
    read_facts(delivery, decoded);
    return value_find(annotations, "x-opt-locked-until") ? pn_data_get_timestamp(annotations) : 0;
}

static pn_bytes_t bytes_of(struct span span)
{
    return pn_bytes(span.length, span.data);
}

static pn_msgid_t id_of(const char *text)
{
    return (pn_msgid_t){.type = PN_STRING, .u.as_bytes = bytes_of(span_of(text))};
}

/* Give the message the property that a header stands for. False if it stands for none. */
static bool pass_on(pn_message_t *message, const struct header *header, struct parcel *parcel)
{
    for (size_t i = 0; header->value.data[0] == '"' && i < G_N_ELEMENTS(passed_on); i++) {
        const char *text = g_str_equal(header->name, passed_on[i].header)
                               ? scan_text(header->value, parcel->arena, NULL)
                               : NULL;

        if (text && *text)
            return passed_on[i].set(message, text) == 0;
    }
    return false;
}

static void write_header(pn_data_t *map, const struct header *header, struct parcel *parcel)
{
    int64_t integer;

    pn_data_put_string(map, bytes_of(span_of(header->name)));
    if (parcel_integer(header->value, &integer))
        pn_data_put_long(map, integer);
    else if (span_is(header->value, "true") || span_is(header->value, "false"))
        pn_data_put_bool(map, span_is(header->value, "true"));
    else
        pn_data_put_string(map, bytes_of(parcel_text(parcel, header->value)));
}

static void write_headers(pn_message_t *message, struct parcel *parcel)
{
    static const struct parcel_rules rules = {.typed = true};
    g_autoptr(GArray) headers = parcel_headers(parcel, &rules);
    pn_data_t *map = pn_message_properties(message);

    pn_data_put_map(map);
    pn_data_enter(map);
    for (guint i = 0; i < headers->len; i++) {
        const struct header *header = &g_array_index(headers, struct header, i);

        if (!pass_on(message, header, parcel))
            write_header(map, header, parcel);
    }
    pn_data_exit(map);
}

static const char *within_azure_limit(struct parcel *parcel, const char *text)
{
    return text && strlen(text) > AZURE_MAX_ID ? parcel_digest(parcel, text) : text;
}

/* Azure detects duplicates by the message id alone, so different messages need different ids. */
static const char *choose_id(struct parcel *parcel, const struct endpoint *endpoint)
{
    const struct message *ours = &parcel->message;

    if (!endpoint->azure)
        return ours->id;
    if (!endpoint->plain_id)
        return parcel_fingerprint(parcel);
    return ours->tenant ? parcel_digest(parcel, ours->id) : within_azure_limit(parcel, ours->id);
}

/* The inbox-envelope header has the exact priority. A broker must not reorder a key's messages. */
static uint8_t choose_priority(const struct message *ours)
{
    int64_t priority = PN_DEFAULT_PRIORITY + (ours->key ? 0 : (int64_t)ours->priority);

    return (uint8_t)CLAMP(priority, 0, G_MAXUINT8);
}

/* Azure rejects a header past its limit as an internal error, which looks temporary. */
static bool check_azure_limits(pn_message_t *message, GError **error)
{
    g_autoptr(GByteArray) all = peer_encode(message);
    g_autoptr(GString) name = g_string_new(NULL);
    pn_data_t *map = pn_message_properties(message);

    for (bool open = value_enter_map(map); open && value_next_in_map(map, name);) {
        size_t size = MAX(name->len, pn_data_get_string(map).size);

        if (size > AZURE_MAX_HEADER)
            return error_set(error, INBOX_ERROR_DATA,
                             "its header %.100s takes %zu bytes, and Service Bus allows %zu",
                             name->str, size, AZURE_MAX_HEADER);
    }
    return !all || all->len <= AZURE_MAX_HEADERS ||
           error_set(error, INBOX_ERROR_DATA,
                     "its headers take %u bytes, and Service Bus allows %zu", all->len,
                     AZURE_MAX_HEADERS);
}

GByteArray *sections_write(struct parcel *parcel, const struct endpoint *endpoint, GError **error)
{
    const struct message *ours = &parcel->message;
    g_autoptr(pn_message_t) message = pn_message();
    GByteArray *bytes;

    pn_message_set_durable(message, true);
    pn_message_set_priority(message, choose_priority(ours));
    pn_message_set_id(message, id_of(choose_id(parcel, endpoint)));
    if (ours->correlation_id)
        pn_message_set_correlation_id(message, id_of(ours->correlation_id));
    pn_message_set_subject(message, ours->type);
    pn_message_set_content_type(message, parcel_content_type(parcel));
    pn_message_set_group_id(message,
                            endpoint->azure ? within_azure_limit(parcel, ours->key) : ours->key);
    write_headers(message, parcel);
    if (endpoint->azure && !check_azure_limits(message, error))
        return NULL;
    pn_message_set_inferred(message, true);
    pn_data_put_binary(pn_message_body(message), bytes_of(ours->payload));
    bytes = peer_encode(message);
    if (!bytes)
        error_set(error, INBOX_ERROR_DATA, "it cannot be encoded for AMQP 1.0");
    return bytes;
}
