/* Renewing Azure's locks on messages, through the management node of their queue. */
#pragma once

#include "transport/servicebus/peer.h"

/* A zeroed struct is ready to use. Nothing happens until a message comes with a lock. */
struct locks {
    pn_link_t *requests; /* both NULL until needed, and after the broker has detached either */
    pn_link_t *responses;
    bool answered; /* the broker has answered on these links */
    bool singly;   /* renew one lock per request, since a lost lock failed a larger one */
    int64_t interval_ms;
    int64_t renew_at_ms; /* 0 while nothing is held */
    bool warned;
};

/* A message has come with a lock that ends at this time, in milliseconds since 1970. */
void locks_note(struct locks *locks, int64_t until_ms);

/* Call at every step. When it is time, this renews the locks of all unsettled messages. */
void locks_renew(struct locks *locks, struct peer *peer);

/* Handle a delivery that is not on the main link, and so may answer a renewal. */
void locks_take_response(struct locks *locks, pn_delivery_t *delivery);

/* Call when the broker has detached a link. The next renewal attaches new ones. */
void locks_take_detach(struct locks *locks, pn_link_t *detached);
