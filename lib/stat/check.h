/* inbox-stat --check. */
#pragma once

#include "store/store.h"

/* A negative value means no limit. */
struct limits {
    int64_t max_age_ms;
    int64_t max_dead;
};

/* Check one inbox, or with NULL all. It logs each fault that it finds, and then clears `passed`. */
bool check_run(struct store *store, const char *inbox, const struct limits *limits, bool *passed,
               GError **error);
