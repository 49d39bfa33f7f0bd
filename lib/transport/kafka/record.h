/* From a record to a delivery, and from a parcel to a record. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/parcel.h"

#include <librdkafka/rdkafka.h>

/* A record to produce. The parcel owns its bytes, and `data` is NULL for no key or no value. */
struct record {
    struct span key;
    struct span value;
    rd_kafka_headers_t *headers; /* owned by the caller */
};

/*
 * Fill in all but the body. With `forces_id`, the id is made of the record's topic, partition,
 * offset and timestamp, even if the record has an id of its own.
 */
void record_read(struct delivery *delivery, const rd_kafka_message_t *record, bool forces_id);

struct record record_write(struct parcel *parcel);
