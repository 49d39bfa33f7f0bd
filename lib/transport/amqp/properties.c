#include "transport/amqp/properties.h"

#include "base/scan.h"
#include "base/text.h"
#include "transport/amqp/session.h"

#include <math.h>

#define PROPERTY(name) "amqp_" #name, offsetof(amqp_basic_properties_t, name)
#define MEMBER(name) offsetof(struct message, name)

struct property {
    const char *fact; /* its name among the headers */
    size_t offset;
    amqp_flags_t flag;
    size_t member;
};

/* The properties that are members of the envelope. */
static const struct property members[] = {
    {PROPERTY(message_id), AMQP_BASIC_MESSAGE_ID_FLAG, MEMBER(id)},
    {PROPERTY(type), AMQP_BASIC_TYPE_FLAG, MEMBER(type)},
    {PROPERTY(correlation_id), AMQP_BASIC_CORRELATION_ID_FLAG, MEMBER(correlation_id)},
    {PROPERTY(content_type), AMQP_BASIC_CONTENT_TYPE_FLAG, MEMBER(content_type)},
};

/* Properties that become headers, and properties again when the message is published. */
static const struct property passed_on[] = {
    {PROPERTY(content_encoding), AMQP_BASIC_CONTENT_ENCODING_FLAG, 0},
    {PROPERTY(reply_to), AMQP_BASIC_REPLY_TO_FLAG, 0},
    {PROPERTY(app_id), AMQP_BASIC_APP_ID_FLAG, 0},
};

/* Properties that become headers and are published as headers, since a broker would act on them. */
static const struct property noted[] = {
    {PROPERTY(user_id), AMQP_BASIC_USER_ID_FLAG, 0},
    {PROPERTY(expiration), AMQP_BASIC_EXPIRATION_FLAG, 0},
};

static amqp_bytes_t *bytes_of(const amqp_basic_properties_t *properties,
                              const struct property *property)
{
    return (amqp_bytes_t *)((const char *)properties + property->offset);
}

static const char **member_of(const struct message *message, const struct property *property)
{
    return (const char **)((const char *)message + property->member);
}

/* Some publishers put milliseconds in a timestamp, which then stays a number. */
static void append_timestamp(GString *json, uint64_t seconds)
{
    if (seconds < (uint64_t)1 << 37)
        delivery_append_time(json, (int64_t)seconds * 1000);
    else
        g_string_append_printf(json, "%" G_GUINT64_FORMAT, seconds);
}

static void append_scalar(GString *json, const amqp_field_value_t *field)
{
    switch (field->kind) {
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
        delivery_append_bytes(json, span_of_bytes(field->value.bytes));
        break;
    case AMQP_FIELD_KIND_I8:
        text_append_integer(json, field->value.i8);
        break;
    case AMQP_FIELD_KIND_U8:
        text_append_integer(json, field->value.u8);
        break;
    case AMQP_FIELD_KIND_I16:
        text_append_integer(json, field->value.i16);
        break;
    case AMQP_FIELD_KIND_U16:
        text_append_integer(json, field->value.u16);
        break;
    case AMQP_FIELD_KIND_I32:
        text_append_integer(json, field->value.i32);
        break;
    case AMQP_FIELD_KIND_U32:
        text_append_integer(json, field->value.u32);
        break;
    case AMQP_FIELD_KIND_I64:
        text_append_integer(json, field->value.i64);
        break;
    case AMQP_FIELD_KIND_U64:
        g_string_append_printf(json, "%" G_GUINT64_FORMAT, field->value.u64);
        break;
    case AMQP_FIELD_KIND_F32:
        delivery_append_real(json, field->value.f32);
        break;
    case AMQP_FIELD_KIND_F64:
        delivery_append_real(json, field->value.f64);
        break;
    case AMQP_FIELD_KIND_DECIMAL:
        delivery_append_real(json, (int32_t)field->value.decimal.value /
                                       pow(10, field->value.decimal.decimals));
        break;
    case AMQP_FIELD_KIND_TIMESTAMP:
        append_timestamp(json, field->value.u64);
        break;
    case AMQP_FIELD_KIND_BOOLEAN:
        g_string_append(json, field->value.boolean ? "true" : "false");
        break;
    default:
        g_string_append(json, "null");
    }
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
static void append_field(GString *json, const amqp_field_value_t *field, int depth)
{
    bool is_table = field->kind == AMQP_FIELD_KIND_TABLE;
    const amqp_table_t *table = &field->value.table;
    const amqp_array_t *array = &field->value.array;

    if ((!is_table && field->kind != AMQP_FIELD_KIND_ARRAY) || depth == DELIVERY_MAX_DEPTH) {
        append_scalar(json, field);
        return;
    }
    g_string_append_c(json, is_table ? '{' : '[');
    for (int i = 0; i < (is_table ? table->num_entries : array->num_entries); i++) {
        if (i)
            g_string_append_c(json, ',');
        if (is_table)
            delivery_append_name(json, span_of_bytes(table->entries[i].key));
        append_field(json, is_table ? &table->entries[i].value : &array->entries[i], depth + 1);
    }
    g_string_append_c(json, is_table ? '}' : ']');
}

static void read_headers(struct delivery *delivery, const amqp_table_t *headers)
{
    g_autoptr(GString) json = g_string_new(NULL);

    for (int i = 0; i < headers->num_entries; i++) {
        append_field(g_string_truncate(json, 0), &headers->entries[i].value, 0);
        delivery_add_header(delivery, span_of_bytes(headers->entries[i].key), span_of_string(json));
    }
}

static void add_fact(struct delivery *delivery, const char *name, amqp_bytes_t bytes)
{
    delivery_add_fact(delivery, name, delivery_bytes(delivery, span_of_bytes(bytes)));
}

static void read_facts(struct delivery *delivery, const amqp_basic_properties_t *properties,
                       const struct property *facts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (properties->_flags & facts[i].flag)
            add_fact(delivery, facts[i].fact, *bytes_of(properties, &facts[i]));
    }
}

static void read_numbers(struct delivery *delivery, const amqp_basic_properties_t *properties)
{
    /* Some publishers send 0 with every message, so it counts as no priority. */
    if (properties->_flags & AMQP_BASIC_PRIORITY_FLAG && properties->priority) {
        delivery->message.priority = properties->priority;
        delivery_add_fact(delivery, "amqp_priority",
                          delivery_integer(delivery, properties->priority));
    }
    if (properties->_flags & AMQP_BASIC_TIMESTAMP_FLAG) {
        g_autoptr(GString) json = g_string_new(NULL);

        append_timestamp(json, properties->timestamp);
        delivery_add_fact(delivery, "amqp_timestamp", span_of_string(json));
    }
}

void properties_read(struct delivery *delivery, const amqp_basic_deliver_t *deliver,
                     const amqp_basic_properties_t *properties)
{
    add_fact(delivery, "amqp_exchange", deliver->exchange);
    add_fact(delivery, "amqp_routing_key", deliver->routing_key);
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        if (properties->_flags & members[i].flag)
            delivery_set(delivery, member_of(&delivery->message, &members[i]), members[i].fact,
                         span_of_bytes(*bytes_of(properties, &members[i])));
    }
    read_facts(delivery, properties, passed_on, G_N_ELEMENTS(passed_on));
    read_facts(delivery, properties, noted, G_N_ELEMENTS(noted));
    /* The broker vouches for a user id, so no publisher's header may pass for one. */
    delivery_add_fact(delivery, "amqp_user_id", span_of(""));
    read_numbers(delivery, properties);
    if (properties->_flags & AMQP_BASIC_HEADERS_FLAG)
        read_headers(delivery, &properties->headers);
}

static amqp_bytes_t bytes_of_span(struct span span)
{
    return (amqp_bytes_t){span.length, (void *)span.data};
}

static void write_scalar(amqp_field_value_t *field, struct span json, struct parcel *parcel)
{
    if (span_is(json, "null")) {
        field->kind = AMQP_FIELD_KIND_VOID;
    } else if (span_is(json, "true") || span_is(json, "false")) {
        *field = (amqp_field_value_t){AMQP_FIELD_KIND_BOOLEAN, {.boolean = json.data[0] == 't'}};
    } else if (parcel_integer(json, &field->value.i64)) {
        field->kind = AMQP_FIELD_KIND_I64;
    } else if (scan_is_number(json) && isfinite(field->value.f64 = g_ascii_strtod(
                                                    span_keep(parcel->arena, json).data, NULL))) {
        field->kind = AMQP_FIELD_KIND_F64;
    } else {
        field->kind = AMQP_FIELD_KIND_UTF8;
        field->value.bytes = bytes_of_span(parcel_text(parcel, json));
    }
}

/* The number of members or elements. -1 for a scalar, and if a name is too long for a table. */
static int count_entries(struct span json)
{
    struct scan scan;
    struct span name = {0};
    struct span value;
    int count = 0;

    if (!scan_open(&scan, json, '{') && !scan_open(&scan, json, '['))
        return -1;
    for (; scan_next(&scan, &name, &value); count++) {
        if (name.length > PROPERTIES_MAX_SHORT)
            return -1;
    }
    return count;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
static void write_field(amqp_field_value_t *field, struct span json, struct parcel *parcel,
                        amqp_pool_t *pool, int depth)
{
    int count = depth < DELIVERY_MAX_DEPTH ? count_entries(json) : -1;
    bool is_table = json.data[0] == '{';
    struct scan scan;
    struct span name;
    struct span value;
    void *entries;

    if (count < 0) {
        write_scalar(field, json, parcel);
        return;
    }
    entries = amqp_pool_alloc(pool, (size_t)count * sizeof(amqp_table_entry_t));
    *field = is_table ? (amqp_field_value_t){AMQP_FIELD_KIND_TABLE, {.table = {count, entries}}}
                      : (amqp_field_value_t){AMQP_FIELD_KIND_ARRAY, {.array = {count, entries}}};
    scan_open(&scan, json, json.data[0]);
    for (int i = 0; scan_next(&scan, &name, &value); i++) {
        if (is_table)
            field->value.table.entries[i].key = bytes_of_span(parcel_text(parcel, name));
        write_field(is_table ? &field->value.table.entries[i].value
                             : &field->value.array.entries[i],
                    value, parcel, pool, depth + 1);
    }
}

/* RabbitMQ routes by CC and BCC, and a message's own headers must not decide where it goes. */
static bool accepts(const struct header *header)
{
    return strlen(header->name) <= PROPERTIES_MAX_SHORT && !g_str_equal(header->name, "CC") &&
           !g_str_equal(header->name, "BCC");
}

static bool set_property(amqp_basic_properties_t *properties, const struct property *property,
                         struct span text)
{
    if (text.length > PROPERTIES_MAX_SHORT)
        return false;
    properties->_flags |= property->flag;
    *bytes_of(properties, property) = bytes_of_span(text);
    return true;
}

static bool pass_on(amqp_basic_properties_t *properties, const struct header *header,
                    struct parcel *parcel)
{
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++) {
        if (g_str_equal(header->name, passed_on[i].fact) && header->value.data[0] == '"')
            return set_property(properties, &passed_on[i], parcel_text(parcel, header->value));
    }
    return false;
}

/* The inbox-envelope header has the exact priority. A broker must not reorder a key's messages. */
static void write_priority(amqp_basic_properties_t *properties, const struct message *message)
{
    if (!message->priority || message->key)
        return;
    properties->_flags |= AMQP_BASIC_PRIORITY_FLAG;
    properties->priority = (uint8_t)CLAMP(message->priority, 0, G_MAXUINT8);
}

void properties_write(amqp_basic_properties_t *properties, struct parcel *parcel, amqp_pool_t *pool)
{
    static const struct parcel_rules rules = {.typed = true, .accepts = accepts};
    g_autoptr(GArray) headers = parcel_headers(parcel, &rules);
    struct message message = parcel->message;
    amqp_table_t *table = &properties->headers;

    *properties = (amqp_basic_properties_t){
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_HEADERS_FLAG,
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .headers.entries = amqp_pool_alloc(pool, headers->len * sizeof(amqp_table_entry_t)),
    };
    write_priority(properties, &message);
    message.content_type = parcel_content_type(parcel);
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        if (*member_of(&message, &members[i]))
            set_property(properties, &members[i], span_of(*member_of(&message, &members[i])));
    }
    for (guint i = 0; i < headers->len; i++) {
        const struct header *header = &g_array_index(headers, struct header, i);

        if (pass_on(properties, header, parcel))
            continue;
        table->entries[table->num_entries].key = amqp_cstring_bytes(header->name);
        write_field(&table->entries[table->num_entries++].value, header->value, parcel, pool, 0);
    }
}

/* Whether the header has this text, or is absent if `text` is NULL. */
static bool header_is(const amqp_table_t *headers, const char *name, const char *text)
{
    for (int i = 0; i < headers->num_entries; i++) {
        const amqp_table_entry_t *header = &headers->entries[i];

        if (span_is(span_of_bytes(header->key), name))
            return text && header->value.kind == AMQP_FIELD_KIND_UTF8 &&
                   span_is(span_of_bytes(header->value.value.bytes), text);
    }
    return !text;
}

bool properties_match(const amqp_basic_properties_t *properties, const struct parcel *parcel)
{
    return properties->_flags & AMQP_BASIC_HEADERS_FLAG &&
           header_is(&properties->headers, HEADER_ID, parcel->message.id) &&
           header_is(&properties->headers, HEADER_TENANT, parcel->message.tenant);
}
