/* Azure Service Bus, and other brokers of AMQP 1.0. */
#pragma once

#include "transport/transport.h"

extern const struct source_driver servicebus_source;
extern const struct link_driver servicebus_publisher;
