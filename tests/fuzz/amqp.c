/* Any AMQP properties give a valid envelope. The first byte is the mode, and the rest both. */
#include "delivery.h"

#include "transport/amqp/properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(256);
    amqp_bytes_t rest = {size ? size - 1 : 0, (void *)(data + (size > 0))};
    amqp_basic_deliver_t deliver = {.routing_key = {MIN(rest.len, 8), rest.bytes}};
    struct delivery delivery;
    struct message message;
    void *properties;
    amqp_pool_t pool;

    init_amqp_pool(&pool, 4096);
    delivery_init(&delivery);
    if (size && amqp_decode_properties(AMQP_BASIC_CLASS, &pool, rest, &properties) >= 0) {
        properties_read(&delivery, &deliver, properties);
        fuzz_deliver(&delivery, (struct span){rest.bytes, rest.len}, data[0], arena, &message);
    }
    delivery_clear(&delivery);
    empty_amqp_pool(&pool);
    return 0;
}
