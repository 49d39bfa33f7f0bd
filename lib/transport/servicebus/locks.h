/* Renewing Azure's locks on messages, through the management node of their queue. */
#pragma once

#include "transport/servicebus/peer.h"

/* Zeroed, it is ready. It does nothing until a message comes with a lock. */
struct locks {
    pn_link_t *requests; /* NULL until they are needed, and after the broker has detached either */
    pn_link_t *responses;
    bool answered; /* on these links */
    bool singly;   /* a request for several locks has failed for one that is gone */
    int64_t interval_ms;
    int64_t renew_at_ms; /* 0 while nothing is held */
    bool warned;
};

/* A message has come with a lock that ends at this time, in milliseconds since 1970. */
void locks_note(struct locks *locks, int64_t until_ms);

/* Call at every step. When it is time, it renews the main link's unsettled deliveries. */
void locks_renew(struct locks *locks, struct peer *peer);

/* Take a delivery that is not the main link's. */
void locks_take_response(struct locks *locks, pn_delivery_t *delivery);

/* Take the news that the broker has detached a link. The next renewal attaches new ones. */
void locks_take_detach(struct locks *locks, pn_link_t *detached);
