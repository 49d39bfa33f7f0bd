#include "transport/sqs/attributes.h"

#include "base/scan.h"
#include "base/text.h"
#include "transport/sqs/api.h"

#define MAX_ATTRIBUTES 10
#define MAX_NAME 256
#define MAX_GROUP 128

static struct span span_of_member(const json_t *object, const char *name)
{
    return (struct span){api_text(object, name), json_string_length(json_object_get(object, name))};
}

static struct span read_value(struct delivery *delivery, const json_t *attribute)
{
    struct span text = span_of_member(attribute, "StringValue");
    struct span bytes = span_keep(delivery->arena, span_of_member(attribute, "BinaryValue"));
    struct span number;

    if (bytes.length && text_decode_base64(&bytes))
        return delivery_bytes(delivery, bytes);
    if (g_str_has_prefix(api_text(attribute, "DataType"), "Number") &&
        scan_value(text, &number, NULL) && scan_is_number(number))
        return number;
    return delivery_bytes(delivery, text);
}

static struct span decode_body(struct delivery *delivery, struct span body)
{
    struct span bytes = span_keep(delivery->arena, body);

    if (!text_decode_base64(&bytes))
        delivery_reject(delivery, "the body is not base64, as " HEADER_ENCODING " says it is");
    return bytes;
}

struct span attributes_read(struct delivery *delivery, json_t *received, bool fifo)
{
    struct span body = span_of_member(received, "Body");
    struct span id = span_of_member(received, "MessageId");
    struct span group = span_of_member(json_object_get(received, "Attributes"), "MessageGroupId");
    const char *name;
    json_t *attribute;

    delivery->last_resort_id = id.length ? id.data : NULL;
    delivery_add_fact(delivery, "sqs_message_id", delivery_bytes(delivery, id));
    /* On a standard queue a group is about fairness, and promises no order. */
    if (fifo)
        delivery_set_key(delivery, group);
    else if (group.length)
        delivery_add_fact(delivery, "sqs_group", delivery_bytes(delivery, group));
    json_object_foreach (json_object_get(received, "MessageAttributes"), name, attribute) {
        if (g_str_equal(name, HEADER_ENCODING) &&
            g_str_equal(api_text(attribute, "StringValue"), "base64"))
            body = decode_body(delivery, body);
        else
            delivery_add_header(delivery, span_of(name), read_value(delivery, attribute));
    }
    return body;
}

/* SQS accepts only the characters that XML allows, and no empty text. */
static bool is_fit_text(struct span text)
{
    if (!text.length || !g_utf8_validate_len(text.data, text.length, NULL))
        return false;
    for (const char *at = text.data; at < text.data + text.length; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if ((character < ' ' && !scan_is_space(*at)) || character == 0xfffe || character == 0xffff)
            return false;
    }
    return true;
}

static bool accepts(const struct header *header)
{
    const char *name = header->name;
    size_t length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-.");

    return length && !name[length] && length <= MAX_NAME && name[0] != '.' &&
           name[length - 1] != '.' && !strstr(name, "..") &&
           g_ascii_strncasecmp(name, "aws.", strlen("aws.")) != 0 &&
           g_ascii_strncasecmp(name, "amazon.", strlen("amazon.")) != 0 &&
           !span_is(header->value, "\"\"");
}

static json_t *encode(struct span bytes)
{
    g_autofree char *base64 = g_base64_encode((const guchar *)bytes.data, bytes.length);

    /* SQS refuses an empty body, so send a space, which decoders of base64 skip. */
    return json_string(bytes.length ? base64 : " ");
}

static size_t add_attribute(json_t *attributes, const char *name, struct span value)
{
    json_object_set_new(
        attributes, name,
        is_fit_text(value)
            ? json_pack("{ss ss%}", "DataType", "String", "StringValue", value.data, value.length)
            : json_pack("{ss so}", "DataType", "Binary", "BinaryValue", encode(value)));
    return strlen(name) + strlen("String") + value.length;
}

static bool is_fit_group(const char *text)
{
    size_t length = 0;

    while (g_ascii_isgraph(text[length]))
        length++;
    return !text[length] && length <= MAX_GROUP;
}

/* A message with no key needs no ordering, so it gets a group of its own. */
static void write_order(json_t *entry, struct parcel *parcel)
{
    const char *identity = parcel_fingerprint(parcel);
    const char *key = parcel->message.key;
    const char *group = identity;

    if (key)
        group = is_fit_group(key) ? key : parcel_digest(parcel, key);
    json_object_set_new(entry, "MessageGroupId", json_string(group));
    json_object_set_new(entry, "MessageDeduplicationId", json_string(identity));
}

size_t attributes_write(json_t *entry, struct parcel *parcel, bool fifo)
{
    struct span payload = parcel->message.payload;
    bool encoded = !is_fit_text(payload);
    struct parcel_rules rules = {
        .max_headers = MAX_ATTRIBUTES - encoded,
        .needs_remainder = fifo,
        .event_prefix = "ce_",
        .accepts = accepts,
    };
    g_autoptr(GArray) headers = parcel_headers(parcel, &rules);
    json_t *body = encoded ? encode(payload) : json_stringn(payload.data, payload.length);
    json_t *attributes = json_object();
    size_t size = json_string_length(body);

    for (guint i = 0; i < headers->len; i++) {
        const struct header *header = &g_array_index(headers, struct header, i);

        size += add_attribute(attributes, header->name, parcel_text(parcel, header->value));
    }
    if (encoded)
        size += add_attribute(attributes, HEADER_ENCODING, span_of("base64"));
    json_object_set_new(entry, "MessageBody", body);
    json_object_set_new(entry, "MessageAttributes", attributes);
    if (fifo)
        write_order(entry, parcel);
    return size;
}
