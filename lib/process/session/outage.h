/* A run of failures to reach the database, on one connection. Begin with all members zero. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct outage {
    int failures; /* in a row; 0 while there is no outage */
    int64_t since_ms;
    GError *last;
};

/* True if this failure is worth a note, which fewer and fewer are. */
bool outage_add(struct outage *outage, const GError *error, int64_t now_ms);

/* Whether it has lasted for as long as a run that ends by itself will wait. */
bool outage_is_long(const struct outage *outage, int64_t now_ms);

/* True if there was one. */
bool outage_end(struct outage *outage);
