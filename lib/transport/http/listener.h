/*
 * A receiver's listening socket, which it shares with the process that is to replace it.
 *
 * The two then take connections from one queue, so none is lost when the older stops. With a socket
 * each, as under SO_REUSEPORT, the kernel would reset those that were queued for it.
 */
#pragma once

#include "base/error.h"

struct listener {
    int fd;          /* -1 once it is closed */
    int handover_fd; /* readable when another process asks for the socket; may be -1 */
};

/*
 * Get the socket from a process of the same user that has the same `identity`, or else open a new
 * one. This may block for seconds. Errors are those of tcp_listen().
 */
bool listener_join(struct listener *listener, const char *host, int port, const char *identity,
                   GError **error);

/* Give the socket to a process that asks, if one does. */
void listener_share(const struct listener *listener);

/* Close our descriptors. The socket goes on listening if another process has it. */
void listener_leave(struct listener *listener);
