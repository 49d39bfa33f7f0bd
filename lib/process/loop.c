#include "process/loop.h"

#include "base/units.h"
#include "os/signals.h"

#include <glib-unix.h>

static gboolean on_stop_asked(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition,
                              void *is_told_to_stop)
{
    *(bool *)is_told_to_stop = true;
    return G_SOURCE_REMOVE;
}

static gboolean on_alarm(G_GNUC_UNUSED GSource *source, G_GNUC_UNUSED GSourceFunc callback,
                         G_GNUC_UNUSED void *data)
{
    return G_SOURCE_CONTINUE;
}

void loop_run(bool (*take_turn)(void *data), void *data, const struct turn *turn,
              bool *is_told_to_stop)
{
    static GSourceFuncs alarm_functions = {.dispatch = on_alarm};
    GSource *alarm = g_source_new(&alarm_functions, sizeof *alarm);
    GSource *stop = g_unix_fd_source_new(signals_stop_fd(), G_IO_IN);
    int64_t alarm_ms = 0;

    g_source_set_callback(stop, G_SOURCE_FUNC(on_stop_asked), is_told_to_stop, NULL);
    g_source_attach(stop, NULL);
    g_source_attach(alarm, NULL);
    while (take_turn(data)) {
        int64_t wait_ms = MIN(turn->wake_ms - clock_ms(), G_MAXINT);

        /* Setting the alarm wakes the loop once more, so it is set only when necessary. */
        if (wait_ms > 0 && (turn->wake_ms < alarm_ms || alarm_ms <= turn->now_ms + 1)) {
            alarm_ms = turn->wake_ms;
            g_source_set_ready_time(alarm, g_get_monotonic_time() + wait_ms * 1000);
        }
        g_main_context_iteration(NULL, wait_ms > 0);
    }
    g_source_destroy(stop);
    g_source_destroy(alarm);
    g_source_unref(stop);
    g_source_unref(alarm);
}
