/* Consecutive failures to reach the database on one connection. Begin with all members zero. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct outage {
    int failures; /* in a row; 0 while there is no outage */
    int64_t since_ms;
    GError *last;
};

/* Count a failure. True if it is worth logging, as the 1st, 2nd, 4th, 8th and so on are. */
bool outage_add(struct outage *outage, const GError *error, int64_t now_ms);

/* Whether the outage has lasted long enough for a run that ends by itself to give up. */
bool outage_is_long(const struct outage *outage, int64_t now_ms);

/* End the outage. True if there was one. */
bool outage_end(struct outage *outage);
