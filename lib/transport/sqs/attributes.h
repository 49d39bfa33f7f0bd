/* Converting between a message and SQS's body and attributes, within its limits. No I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/parcel.h"

#include <jansson.h>

/* Fill a delivery that has just begun from a received message, and give its body. */
struct span attributes_read(struct delivery *delivery, json_t *received, bool fifo);

/* Fill an entry of SendMessageBatch, and give the size that SQS will count for it. */
size_t attributes_write(json_t *entry, struct parcel *parcel, bool fifo);
