#include "transport/compressed.h"

#include "transport/delivery_steps.h"

bool compressed_open(struct message *message, int64_t max_bytes, GStringChunk *arena,
                     GError **error)
{
    g_autoptr(GString) buffer = g_string_new(NULL);
    struct delivery delivery;
    struct span body;
    const char *headers;
    bool is_sound;

    delivery_init(&delivery);
    header_split(delivery.headers, message->headers, delivery.arena);
    body = delivery_decode(&delivery, message->payload, max_bytes, buffer);
    delivery_drop_encoding(&delivery);
    headers = delivery_join_headers(&delivery);
    headers = headers ? g_string_chunk_insert(arena, headers) : NULL;
    /* Only the first objection is recorded, so the length may have hidden a bad header. */
    if (!foreign_parser_for(message->content_type) && delivery_is_binary_event(&delivery))
        delivery_read_binary_event(&delivery);
    is_sound = !delivery.fault || error_set(error, INBOX_ERROR_DATA, "%s", delivery.fault);
    if (is_sound) {
        message->headers = headers;
        delivery_set_body(message, body, arena);
        if (message->payload_kind != PAYLOAD_JSON)
            message->payload = span_keep(arena, body);
    }
    delivery_clear(&delivery);
    return is_sound;
}
