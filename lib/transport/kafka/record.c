#include "transport/kafka/record.h"

#include "base/scan.h"
#include "base/text.h"

#define FACT_KEY "kafka_key"
#define FACT_TOMBSTONE "kafka_tombstone"

static void read_headers(struct delivery *delivery, const rd_kafka_message_t *record)
{
    rd_kafka_headers_t *headers;
    const char *name;
    const void *value;
    size_t size;

    if (rd_kafka_message_headers(record, &headers))
        return;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        delivery_add_header(delivery, span_of(name),
                            value ? delivery_bytes(delivery, (struct span){value, size})
                                  : span_of("null"));
}

/* The publisher acts on FACT_TOMBSTONE and FACT_KEY, so drop any header that has either name. */
static void read_facts(struct delivery *delivery, const rd_kafka_message_t *record)
{
    struct span topic = span_of(rd_kafka_topic_name(record->rkt));
    struct span key = {record->key, record->key_len};
    int64_t timestamp_ms = rd_kafka_message_timestamp(record, NULL);
    bool is_digest;

    delivery_add_fact(delivery, "kafka_topic", delivery_bytes(delivery, topic));
    delivery_add_fact(delivery, "kafka_partition", delivery_integer(delivery, record->partition));
    delivery_add_fact(delivery, "kafka_offset", delivery_integer(delivery, record->offset));
    if (timestamp_ms > 0)
        delivery_add_fact(delivery, "kafka_timestamp", delivery_time(delivery, timestamp_ms));
    if (key.length)
        delivery_set_key(delivery, key);
    is_digest = key.length && !span_is(key, delivery->message.key);
    delivery_add_fact(delivery, FACT_TOMBSTONE, span_of(record->payload ? "" : "true"));
    delivery_add_fact(delivery, FACT_KEY, is_digest ? delivery_bytes(delivery, key) : span_of(""));
}

/* Offsets repeat in a recreated topic and on another cluster. The timestamp tells them apart. */
static const char *place_of(const rd_kafka_message_t *record, GStringChunk *arena)
{
    g_autofree char *id = g_strdup_printf("%s/%d/%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT,
                                          rd_kafka_topic_name(record->rkt), record->partition,
                                          record->offset, rd_kafka_message_timestamp(record, NULL));

    return g_string_chunk_insert(arena, id);
}

void record_read(struct delivery *delivery, const rd_kafka_message_t *record, bool forces_id)
{
    delivery->last_resort_id = place_of(record, delivery->arena);
    delivery->forced_id = forces_id ? delivery->last_resort_id : NULL;
    read_facts(delivery, record);
    read_headers(delivery, record);
}

static bool find_fact(const struct parcel *parcel, const char *name, struct span *value)
{
    return parcel->message.headers && scan_member(span_of(parcel->message.headers), name, value);
}

/* The reverse of delivery_bytes(). */
static bool decode_bytes(struct span json, GStringChunk *arena, struct span *bytes)
{
    bool is_base64 = json.data[0] == '{' && scan_member(json, "base64", &json);

    return json.data[0] == '"' && scan_string(json, arena, bytes) &&
           (!is_base64 || text_decode_base64(bytes));
}

/* The original bytes of the key, if the message's key is their digest. Otherwise the key itself. */
static struct span key_of(struct parcel *parcel)
{
    const char *key = parcel->message.key;
    struct span fact;
    struct span bytes;

    if (!key)
        return (struct span){0};
    if (find_fact(parcel, FACT_KEY, &fact) && decode_bytes(fact, parcel->arena, &bytes) &&
        g_strcmp0(delivery_key(bytes, parcel->arena), key) == 0)
        return bytes;
    return span_of(key);
}

static bool is_tombstone(const struct parcel *parcel)
{
    struct span fact;

    return !parcel->message.payload.length && find_fact(parcel, FACT_TOMBSTONE, &fact) &&
           span_is(fact, "true");
}

static rd_kafka_headers_t *write_headers(struct parcel *parcel)
{
    static const struct parcel_rules rules = {.event_prefix = "ce_"};
    g_autoptr(GArray) headers = parcel_headers(parcel, &rules);
    rd_kafka_headers_t *written = rd_kafka_headers_new(headers->len);

    for (guint i = 0; i < headers->len; i++) {
        const struct header *header = &g_array_index(headers, struct header, i);
        struct span text = parcel_text(parcel, header->value);

        rd_kafka_header_add(written, header->name, -1, text.data, (ssize_t)text.length);
    }
    return written;
}

struct record record_write(struct parcel *parcel)
{
    return (struct record){
        .key = key_of(parcel),
        .value = is_tombstone(parcel) ? (struct span){0} : parcel->message.payload,
        .headers = write_headers(parcel),
    };
}
