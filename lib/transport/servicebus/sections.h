/* Converting between a message and the sections of an AMQP 1.0 message. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/parcel.h"
#include "transport/servicebus/endpoint.h"

/*
 * Fill a delivery that has just begun from an encoded message, and append its body to `body`.
 * Returns the time at which Azure's lock on it ends, in milliseconds since 1970; 0 if it has none.
 */
int64_t sections_read(struct delivery *delivery, struct span encoded, GString *body);

/* The encoded message. NULL if no broker of the endpoint's kind could take it. */
GByteArray *sections_write(struct parcel *parcel, const struct endpoint *endpoint, GError **error);
