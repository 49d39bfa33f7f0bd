/* The queue, exchange and binding that a URL names. */
#pragma once

#include "transport/amqp/session.h"

struct topology {
    const char *queue; /* each is NULL if the URL has none */
    const char *exchange;
    const char *routing_key;
    const char *queue_type;
    const char *exchange_type;
    bool has_routing_key; /* an empty one too */
    bool declare;
};

bool topology_parse(struct topology *topology, const struct url *url, GError **error);

/* With `declare`, create what is missing. What exists is left as it is, whatever its settings. */
bool topology_prepare(const struct topology *topology, struct session *session, GError **error);
