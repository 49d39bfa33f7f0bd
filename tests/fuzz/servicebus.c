/* Any bytes, delivered as an AMQP 1.0 message, give a valid envelope. */
#include "delivery.h"

#include "transport/servicebus/sections.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(256);
    g_autoptr(GString) body = g_string_new(NULL);
    struct delivery delivery;
    struct message message;

    delivery_init(&delivery);
    sections_read(&delivery, fuzz_span(data, size), body);
    fuzz_deliver(&delivery, span_of_string(body), size, arena, &message);
    delivery_clear(&delivery);
    return 0;
}
