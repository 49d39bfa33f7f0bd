/* What a request means, once it has been authenticated. It does no I/O. */
#pragma once

#include "transport/delivery.h"
#include "transport/http/request.h"
#include "transport/http/senders.h"

/* If the request is only Slack's check of the URL, the text to answer with, to free. Else NULL. */
char *webhook_challenge(const struct sender *sender, const struct request *request);

/*
 * Fill in a delivery, and return its body. Headers that may be credentials are left out, as are any
 * that contain one of the strings in `secrets`.
 */
struct span webhook_read(const struct sender *sender, const GPtrArray *secrets,
                         const struct request *request, const struct delivery_rules *rules,
                         struct delivery *delivery);
