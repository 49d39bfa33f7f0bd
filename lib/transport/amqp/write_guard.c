#include "transport/amqp/write_guard.h"

#include <glib.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define LOOK_EVERY_US G_USEC_PER_SEC

struct write_guard {
    int socket;
    unsigned silence_ms;
    GThread *thread;
    GMutex lock; /* protects the members below */
    GCond ended;
    bool is_ended;
    bool is_writing;
    bool is_seen; /* the thread has seen this write before */
    bool has_shut_down;
};

static bool is_silent(const struct write_guard *guard)
{
    struct tcp_info info;
    socklen_t size = sizeof info;

    return guard->silence_ms &&
           getsockopt(guard->socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_last_data_recv >= guard->silence_ms;
}

/* Act only on a write that is seen twice, since a broker is also silent while nobody reads it. */
static void *watch(void *data)
{
    struct write_guard *guard = data;

    g_mutex_lock(&guard->lock);
    while (!guard->is_ended) {
        if (guard->is_writing && guard->is_seen && is_silent(guard)) {
            shutdown(guard->socket, SHUT_RDWR);
            guard->has_shut_down = true;
        }
        guard->is_seen = true;
        g_cond_wait_until(&guard->ended, &guard->lock, g_get_monotonic_time() + LOOK_EVERY_US);
    }
    g_mutex_unlock(&guard->lock);
    return NULL;
}

struct write_guard *write_guard_new(int socket, unsigned silence_ms)
{
    struct write_guard *guard = g_new0(struct write_guard, 1);

    guard->socket = socket;
    guard->silence_ms = silence_ms;
    g_mutex_init(&guard->lock);
    g_cond_init(&guard->ended);
    guard->thread = g_thread_new("write guard", watch, guard);
    return guard;
}

void write_guard_enter(struct write_guard *guard)
{
    g_mutex_lock(&guard->lock);
    guard->is_writing = true;
    guard->is_seen = false;
    g_mutex_unlock(&guard->lock);
}

bool write_guard_leave(struct write_guard *guard)
{
    bool has_shut_down;

    g_mutex_lock(&guard->lock);
    guard->is_writing = false;
    has_shut_down = guard->has_shut_down;
    g_mutex_unlock(&guard->lock);
    return has_shut_down;
}

void write_guard_free(struct write_guard *guard)
{
    g_mutex_lock(&guard->lock);
    guard->is_ended = true;
    g_cond_signal(&guard->ended);
    g_mutex_unlock(&guard->lock);
    g_thread_join(guard->thread);
    g_cond_clear(&guard->ended);
    g_mutex_clear(&guard->lock);
    g_free(guard);
}
