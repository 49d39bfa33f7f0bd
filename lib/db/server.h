/* Starting and stopping the private server. Both need home_enter(), and are safe to repeat. */
#pragma once

#include "db/home.h"

/* The pid of the server if it takes connections, else 0. */
pid_t server_ready_pid(const struct home *home);

/* Returns once the server takes connections. */
bool server_start(const struct home *home, GError **error);

/* End the server's sessions, and return once all of its processes are gone. */
bool server_stop(const struct home *home, GError **error);
