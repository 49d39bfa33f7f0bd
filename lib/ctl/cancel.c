#include "ctl/cancel.h"

#include "base/log.h"
#include "ctl/poll_timer.h"
#include "store/control.h"

static bool await_inbox(struct store *store, const char *inbox, GArray *stopping,
                        const struct poll_timer *timer, GError **error)
{
    struct progress progress;
    int64_t left;

    while (store_count_stopping(store, inbox, stopping, &left, error)) {
        if (left == 0)
            return true;
        log_progress("%s: waiting for the handlers of %" G_GINT64_FORMAT
                     " cancelled message%s to stop",
                     inbox, left, left == 1 ? "" : "s");
        if (!poll_timer_wait(timer))
            return error_set(error, INBOX_ERROR_NOT_FOUND,
                             "timed out: workers of %s still hold %" G_GINT64_FORMAT
                             " of the cancelled messages, which become dead letters when their "
                             "handlers stop or their leases end",
                             inbox, left);
        /* This also takes back expired leases, in case the worker has died. */
        if (!store_progress(store, inbox, &progress, error))
            break;
    }
    return false;
}

bool cancel_await(struct store *store, const char *inbox, GArray *stopping, int64_t timeout_ms,
                  int64_t *too_late, GError **error)
{
    struct poll_timer timer = poll_timer_begin(timeout_ms);
    g_auto(GStrv) names = store_inboxes(store, inbox, error);

    *too_late = 0;
    for (char **name = names; name && *name; name++) {
        if (!await_inbox(store, *name, stopping, &timer, error))
            return false;
    }
    return names && store_count_finished(store, stopping, too_late, error);
}

bool cancel_run(struct selection *selection, const struct cli *cli, bool running,
                int64_t timeout_ms, GError **error)
{
    g_autoptr(GArray) stopping = g_array_new(false, false, sizeof(int64_t));
    struct change change = {.kind = running ? CHANGE_STOP : CHANGE_CANCEL, .stopping = stopping};
    g_autoptr(GError) outcome = NULL;
    GPtrArray *states = selection->filter.state_names;
    int64_t too_late = 0;

    if (!running && timeout_ms >= 0)
        return error_set(error, INBOX_ERROR_USAGE,
                         "--timeout needs --running, since cancel does not wait without it");
    if (!running && states && g_ptr_array_find_with_equal_func(states, "leased", g_str_equal, NULL))
        return error_set(error, INBOX_ERROR_USAGE, "--state leased needs --running");
    if (!selection_open_change(selection, cli, change.kind, error))
        return false;
    if (!selection_change(selection, &change, &outcome) && !change.changed)
        return error_pass(error, &outcome);
    if (stopping->len && (!outcome || error_is(outcome, INBOX_ERROR_NOT_FOUND)) &&
        !cancel_await(selection->store, selection->inbox, stopping, timeout_ms, &too_late, error))
        return false;
    if (too_late)
        log_warn("too_late",
                 "of the selected messages, %" G_GINT64_FORMAT
                 " finished before they could be stopped",
                 too_late);
    return !outcome || error_pass(error, &outcome);
}
