/* Amazon SQS, by its JSON protocol. */
#pragma once

#include "transport/transport.h"

/* The most messages in one request. */
#define SQS_MAX_BATCH 10

extern const struct source_driver sqs_source;
extern const struct link_driver sqs_publisher;
