/* Listening on a TCP port. No name is looked up: a host is an IP address, or localhost. */
#pragma once

#include "base/error.h"

/*
 * A listening socket that does not block, or -1. A host that is no address is INBOX_ERROR_USAGE,
 * and any other failure is INBOX_ERROR_SETUP.
 */
int tcp_listen(const char *host, int port, GError **error);

/* HOST:PORT, with the port that `fd` is bound to, and an IPv6 address in brackets. Free it. */
char *tcp_describe(int fd, const char *host);

/* Whether a host, which has no port and no brackets, can only be this machine. */
bool tcp_is_loopback(const char *host);
