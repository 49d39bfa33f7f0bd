/* inbox-stat --check. */
#pragma once

#include "store/store.h"

/* A negative value means no limit. */
struct limits {
    int64_t max_age_ms;
    int64_t max_dead;
};

/* Check one inbox, or all if `inbox` is NULL. Each fault is logged, and makes `*passed` false. */
bool check_run(struct store *store, const char *inbox, const struct limits *limits, bool *passed,
               GError **error);
