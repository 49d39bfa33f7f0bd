/* A message that is published over AMQP and delivered again has the same members and payload. */
#include "delivery.h"

#include "transport/amqp/properties.h"
#include "transport/gzip.h"

static void assert_same(const struct message *sent, const struct message *arrived)
{
    for (const struct message_field *field = message_fields; field->name; field++) {
        const char *text = *message_field(sent, field);

        if (text || field->offset != offsetof(struct message, content_type))
            g_assert_cmpstr(*message_field(arrived, field), ==, text);
    }
    g_assert_cmpstr(arrived->version, ==, sent->version);
    g_assert_cmpint(arrived->priority, ==, sent->priority);
    g_assert_cmpint(arrived->expires_at_us, ==, sent->expires_at_us);
    g_assert_cmpint(arrived->ttl_ms, ==, sent->ttl_ms);
    g_assert_cmpint(arrived->supersede, ==, sent->supersede);
    g_assert_cmpint(arrived->payload_kind, ==, sent->payload_kind);
    g_assert_cmpmem(arrived->payload.data, arrived->payload.length, sent->payload.data,
                    sent->payload.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    struct parcel *parcel = parcel_parse(fuzz_span(data, size), &error);
    amqp_basic_properties_t properties;
    struct delivery delivery;
    struct message arrived;
    amqp_pool_t pool;

    init_amqp_pool(&pool, 4096);
    delivery_init(&delivery);
    /* A compressed payload is decoded on arrival. */
    if (!error && !gzip_begins(parcel->message.payload)) {
        properties_write(&properties, parcel, &pool);
        g_assert_true(properties_match(&properties, parcel));
        properties_read(&delivery, &(amqp_basic_deliver_t){0}, &properties);
        fuzz_deliver(&delivery, parcel->message.payload, 1, parcel->arena, &arrived);
        assert_same(&parcel->message, &arrived);
    }
    delivery_clear(&delivery);
    empty_amqp_pool(&pool);
    parcel_free(parcel);
    return 0;
}
