/* What the error conditions of AMQP 1.0 and of Azure mean, on a connection and for a message. */
#pragma once

#include "transport/publisher.h"

#include <proton/condition.h>

/* Its name and description. The caller frees it. */
char *condition_text(pn_condition_t *condition);

/* What it means when it ends a link, a session or the connection. */
enum inbox_error condition_error(pn_condition_t *condition);

/* The verdict for a message that is rejected with it. */
enum publisher_outcome condition_outcome(pn_condition_t *condition);
