/* Where to connect and as whom: from the URL, or from Azure's connection string. */
#pragma once

#include "transport/url.h"

struct endpoint {
    char *host;
    int port;
    bool tls;
    bool azure;
    bool plain_id; /* send Azure the message's own id if possible, not parcel_fingerprint() */
    char *user;    /* NULL for an anonymous login */
    char *password;
    char *address; /* of the queue, topic or subscription */
};

/* Fill a zeroed endpoint. A sender's address leaves out the URL's subscription. */
bool endpoint_parse(struct endpoint *endpoint, const struct url *url, bool sending, GError **error);

void endpoint_clear(struct endpoint *endpoint);
