/* From a record to a delivery, and from a parcel to a record. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/parcel.h"

#include <librdkafka/rdkafka.h>

/* What is to be produced. Its bytes are the parcel's, and `data` is NULL for no key or no value. */
struct record {
    struct span key;
    struct span value;
    rd_kafka_headers_t *headers; /* the caller's */
};

/* Fill in all but the body. With `forces_id`, the record's place is the id, whatever it says. */
void record_read(struct delivery *delivery, const rd_kafka_message_t *record, bool forces_id);

struct record record_write(struct parcel *parcel);
