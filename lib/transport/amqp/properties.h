/* Converting between a message's members and AMQP's properties and headers. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/parcel.h"

#include <amqp.h>

/* The longest short string: a property, a routing key or a header's name. */
#define PROPERTIES_MAX_SHORT 255

/* Fill a delivery that has just begun. */
void properties_read(struct delivery *delivery, const amqp_basic_deliver_t *deliver,
                     const amqp_basic_properties_t *properties);

/* The properties of a persistent message. They point into `pool` and `parcel`. */
void properties_write(amqp_basic_properties_t *properties, struct parcel *parcel,
                      amqp_pool_t *pool);

/* Whether these are the properties that were written for `parcel`, by its id and tenant. */
bool properties_match(const amqp_basic_properties_t *properties, const struct parcel *parcel);
