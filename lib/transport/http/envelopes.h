/* A request whose body is envelopes, under format=envelope. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/http/request.h"

/*
 * Append one line for each envelope, and return how many. An invalid envelope gets a line that asks
 * for quarantine, so that each line gets one receipt. It stops once past REQUEST_MAX_MESSAGES.
 */
size_t envelopes_append(const struct request *request, const struct delivery_rules *rules,
                        GString *out);
