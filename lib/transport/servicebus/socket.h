/* Proton's connection driver does no I/O of its own. This is its TCP connection. */
#pragma once

#include "base/error.h"

#include <proton/connection_driver.h>

/* A connected socket that does not block, or -1. */
int socket_connect(const char *host, int port, GError **error);

/*
 * Each transfers what it can now, and tells the driver of an end of file or a failure. False if
 * nothing can be transferred yet.
 */
bool socket_read(int fd, pn_connection_driver_t *driver);
bool socket_write(int fd, pn_connection_driver_t *driver);
