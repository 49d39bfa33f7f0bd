#include "ingest/waiter.h"

#include <glib-unix.h>
#include <stdbool.h>

static gboolean on_time(G_GNUC_UNUSED void *data)
{
    return G_SOURCE_CONTINUE;
}

static gboolean on_input(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition,
                         G_GNUC_UNUSED void *data)
{
    return G_SOURCE_CONTINUE;
}

/* Adding a watch wakes the main loop, so keep the existing watch if `fd` has not changed. */
static void watch(struct waiter *waiter, int fd)
{
    if (waiter->fd != fd)
        waiter_clear(waiter);
    if (!waiter->watch && fd >= 0)
        waiter->watch = g_unix_fd_add(fd, G_IO_IN, on_input, NULL);
    waiter->fd = fd;
}

void waiter_turn(struct waiter *waiter, int fd, int64_t most_ms)
{
    guint timer = most_ms > 0 ? g_timeout_add((guint)MIN(most_ms, G_MAXINT), on_time, NULL) : 0;

    watch(waiter, fd);
    g_main_context_iteration(NULL, timer != 0);
    g_clear_handle_id(&timer, g_source_remove);
}

void waiter_clear(struct waiter *waiter)
{
    g_clear_handle_id(&waiter->watch, g_source_remove);
}
