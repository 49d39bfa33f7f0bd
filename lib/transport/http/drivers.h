/*
 * HTTP, both ways.
 *
 *   In:  listener.c, server.c and consume.c; signature.c checks a request, webhook.c reads it
 *   Out: publish.c; post.c makes a request for the destination, and reply.c judges the answer
 */
#pragma once

#include "transport/transport.h"

extern const struct source_driver http_source;
extern const struct link_driver http_publisher;
