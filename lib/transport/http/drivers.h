/*
 * HTTP, both ways.
 *
 *   In:  listener ─▶ server ─▶ consume, which has signature check a request and webhook read it
 *   Out: publish, which has post make a request for the destination, and reply judge the answer
 */
#pragma once

#include "transport/transport.h"

extern const struct source_driver http_source;
extern const struct link_driver http_publisher;
