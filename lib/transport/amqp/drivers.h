/* RabbitMQ, over AMQP 0-9-1. */
#pragma once

#include "transport/transport.h"

extern const struct source_driver rabbit_source;
extern const struct link_driver rabbit_publisher;
