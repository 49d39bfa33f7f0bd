/* A request whose body is envelopes, under format=envelope. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/http/request.h"

/*
 * Append a line for each, and return how many. What is no envelope gets
 * one that asks for quarantine, so that each line gets one receipt. It stops when past the limit.
 */
size_t envelopes_append(const struct request *request, const struct delivery_rules *rules,
                        GString *out);
