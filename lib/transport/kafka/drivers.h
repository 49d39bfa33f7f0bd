/* Apache Kafka, and other brokers of its protocol. */
#pragma once

#include "transport/transport.h"

extern const struct source_driver kafka_source;
extern const struct link_driver kafka_publisher;
