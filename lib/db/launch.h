/* Running PostgreSQL's programs for the private database. */
#pragma once

#include "db/home.h"

/*
 * Create the cluster if there is none, and start its server without waiting for it. `claim` is from
 * home_claim(). The server inherits a copy of it, and nothing else from this process.
 */
bool launch_server(const struct home *home, int claim, GError **error);

/* Fail with the reason that the log gives for the last failure. */
bool launch_explain(const struct home *home, GError **error);
