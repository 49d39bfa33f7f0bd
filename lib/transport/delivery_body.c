/* From a delivery's body to a payload. */
#include "transport/delivery_steps.h"

#include "base/scan.h"
#include "base/text.h"
#include "transport/gzip.h"

/* The most that a payload may take of a line, and the most bytes that fit there in base64. */
#define LINE_ROOM (MESSAGE_MAX_LINE - 2 * MESSAGE_MAX_HEADERS)
#define MAX_DECODED (LINE_ROOM / 4 * 3)

#define GZIP_IN_BASE64 "H4sI"

static struct header *find_encoding(GArray *headers)
{
    for (guint i = 0; i < headers->len; i++) {
        struct header *header = &g_array_index(headers, struct header, i);

        if (header_announces_gzip(header))
            return header;
    }
    return NULL;
}

void delivery_drop_encoding(struct delivery *delivery)
{
    GArray *const lists[] = {delivery->headers, delivery->facts};

    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; i < lists[list]->len; i++) {
            struct header *header = &g_array_index(lists[list], struct header, i);

            if (header_announces_gzip(header))
                header->name = NULL;
        }
    }
}

/* A body on SQS is text, so publishers there put base64 around their gzip. */
static struct span without_base64(struct delivery *delivery, struct span body)
{
    if (body.length < strlen(GZIP_IN_BASE64) ||
        memcmp(body.data, GZIP_IN_BASE64, strlen(GZIP_IN_BASE64)) != 0)
        return body;
    body = span_keep(delivery->arena, body);
    text_decode_base64(&body);
    return body;
}

struct span delivery_decode(struct delivery *delivery, struct span body, int64_t max_bytes,
                            GString *buffer)
{
    g_autoptr(GError) error = NULL;

    if (!body.length || (!find_encoding(delivery->headers) && !find_encoding(delivery->facts)))
        return body;
    if (gzip_decode(without_base64(delivery, body), (size_t)MIN(max_bytes, MAX_DECODED), buffer,
                    &error))
        return span_of_string(buffer);
    delivery_reject(delivery, "the body %s", error->message);
    return body;
}

/* Objects and arrays often come as text/plain, but a bare 42 of that type is meant as text. */
void delivery_set_body(struct message *message, struct span body, GStringChunk *arena)
{
    struct span value = foreign_json(body);

    if (value.length &&
        (strchr("{[", value.data[0]) || foreign_may_be_json(message->content_type))) {
        message->payload_kind = PAYLOAD_JSON;
        message->payload = message_keep_json(arena, value);
    } else {
        message->payload_kind = text_is_utf8(body) ? PAYLOAD_TEXT : PAYLOAD_BYTES;
        message->payload = body;
    }
}

/* JSON takes up to six bytes for a control character, and a line has a limit. */
static bool outgrows_line(struct span text)
{
    size_t length = text.length;

    for (size_t i = 0; text.length > LINE_ROOM / 6 && i < text.length; i++) {
        if (g_ascii_iscntrl(text.data[i]))
            length += scan_is_space(text.data[i]) ? 1 : 5;
        else if (text.data[i] == '"' || text.data[i] == '\\')
            length++;
    }
    return length > LINE_ROOM;
}

void delivery_read_body(struct delivery *delivery, struct span body, enum payload_kind kind)
{
    struct message *message = &delivery->message;

    if (kind == PAYLOAD_BYTES || kind == PAYLOAD_TEXT) {
        message->payload_kind = kind == PAYLOAD_TEXT && text_is_utf8(body) ? kind : PAYLOAD_BYTES;
        message->payload = body;
    } else if (kind == PAYLOAD_JSON) {
        message_set_body(message, body, delivery->arena);
    } else if (message->payload_kind == PAYLOAD_NONE) {
        delivery_set_body(message, body, delivery->arena);
    }
    if (message->payload_kind == PAYLOAD_TEXT && outgrows_line(message->payload))
        message->payload_kind = PAYLOAD_BYTES;
}
