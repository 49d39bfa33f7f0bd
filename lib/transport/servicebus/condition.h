/* What the error conditions of AMQP 1.0 and of Azure mean, on a connection and for a message. */
#pragma once

#include "transport/publisher.h"

#include <proton/condition.h>

/* The condition's name and description. The caller frees the text. */
char *condition_text(pn_condition_t *condition);

/* The error code for a condition that ends a link, a session or the connection. */
enum inbox_error condition_error(pn_condition_t *condition);

/* The outcome for a message that the broker rejects with this condition. */
enum publisher_outcome condition_outcome(pn_condition_t *condition);
