/*
 * Ends a write that waits for a broker which has fallen silent.
 *
 * When librabbitmq 0.11 finds during a write that the broker's heartbeat is overdue, it waits for
 * that heartbeat with no time limit. So a thread watches the writes, and shuts the socket down.
 */
#pragma once

#include <stdbool.h>

struct write_guard;

/* Watch a TCP socket. Its peer is silent once it has sent nothing for `silence_ms`; 0 is never. */
struct write_guard *write_guard_new(int socket, unsigned silence_ms);

/* Call these around each write. write_guard_leave() returns whether the socket was shut down. */
void write_guard_enter(struct write_guard *guard);
bool write_guard_leave(struct write_guard *guard);

void write_guard_free(struct write_guard *guard);
