/* A result's columns, as the server writes them. */
#include "store/query.h"

/* From 1970 to PostgreSQL's epoch, which is 2000. */
#define EPOCH_US ((int64_t)946684800 * G_USEC_PER_SEC)

struct span row_span(struct row *row)
{
    int column = row->column++;

    if (PQgetisnull(row->result, row->number, column))
        return (struct span){0};
    return (struct span){PQgetvalue(row->result, row->number, column),
                         (size_t)PQgetlength(row->result, row->number, column)};
}

const char *row_text(struct row *row)
{
    return row_span(row).data;
}

static int64_t decode(struct span bytes)
{
    uint64_t value = bytes.length && bytes.data[0] & 0x80 ? G_MAXUINT64 : 0;

    for (size_t i = 0; i < bytes.length; i++)
        value = value << 8 | (uint8_t)bytes.data[i];
    return (int64_t)value;
}

int64_t row_integer(struct row *row)
{
    return decode(row_span(row));
}

bool row_bool(struct row *row)
{
    return row_integer(row) != 0;
}

int64_t row_time_us(struct row *row)
{
    struct span bytes = row_span(row);

    return bytes.data ? decode(bytes) + EPOCH_US : 0;
}

void row_integers(struct row *row, int64_t *values, size_t count)
{
    const size_t header = 20;
    const size_t element = sizeof(int32_t) + sizeof(int64_t);
    struct span bytes = row_span(row);

    g_assert(bytes.length == header + count * element);
    for (size_t i = 0; i < count; i++)
        values[i] = decode((struct span){bytes.data + header + i * element + 4, sizeof(int64_t)});
}

void row_message(struct row *row, struct message *message)
{
    *message = (struct message){.seq = row_integer(row)};
    message->accepted_at_us = row_time_us(row);
    message->visible_at_us = row_time_us(row);
    message->expires_at_us = row_time_us(row);
    message->supersede = row_bool(row);
    message->priority = (int32_t)row_integer(row);
    message->has_priority = message->priority != 0;
    message->tenant = row_text(row);
    if (message->tenant && !*message->tenant)
        message->tenant = NULL;
    message->id = row_text(row);
    message->type = row_text(row);
    message->version = row_text(row);
    message->key = row_text(row);
    message->content_type = row_text(row);
    message->correlation_id = row_text(row);
    message->causation_id = row_text(row);
    message->traceparent = row_text(row);
    message->tracestate = row_text(row);
    message->headers = row_text(row);
    message->payload_kind = (enum payload_kind)row_integer(row);
    message->payload = row_span(row);
    if (!message->payload.data)
        message->payload_kind = PAYLOAD_NONE;
}
