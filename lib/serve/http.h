/* HTTP, on libmicrohttpd, with a thread for each connection and a bound on everything. */
#pragma once

#include "serve/service.h"

/*
 * Serve on `listener`, and take ownership of it. Returns on TERM, INT or the service's fatal error.
 * Call signals_init() first.
 */
bool http_run(struct service *service, int listener, GError **error);
