#include "ctl/erase.h"

#include "base/log.h"
#include "ctl/leftovers.h"
#include "ctl/poll_timer.h"
#include "store/control.h"

static bool await_erasure(struct store *store, const char *inbox, const struct poll_timer *timer,
                          GError **error)
{
    struct progress progress;
    int64_t left;

    while (store_finish_erasing(store, inbox, &left, error)) {
        if (left == 0)
            return true;
        log_progress("%s: waiting for the handlers of %" G_GINT64_FORMAT
                     " erased message%s to stop",
                     inbox, left, left == 1 ? "" : "s");
        if (!poll_timer_wait(timer))
            return error_set(error, INBOX_ERROR_NOT_FOUND,
                             "timed out: workers of %s still hold %" G_GINT64_FORMAT
                             " of the erased messages; their keys stay stored until their handlers "
                             "stop, or until the next erase or prune",
                             inbox, left);
        /* This also takes back expired leases, in case the worker has died. */
        if (!store_progress(store, inbox, &progress, error))
            break;
    }
    return false;
}

bool erase_run(struct selection *selection, int64_t timeout_ms, GError **error)
{
    g_autoptr(leftovers_t) leftovers = leftovers_new();
    struct change change = {
        .kind = CHANGE_ERASE, .observe = leftovers_observe, .observer_data = leftovers};
    struct poll_timer timer = poll_timer_begin(timeout_ms);
    g_autoptr(GError) outcome = NULL;
    g_auto(GStrv) names = NULL;

    if (!selection_change(selection, &change, &outcome) &&
        !error_is(outcome, INBOX_ERROR_NOT_FOUND))
        return error_pass(error, &outcome);
    if (!leftovers_report(leftovers, selection->store, error))
        return false;
    names = store_inboxes(selection->store, selection->inbox, error);
    if (!names)
        return false;
    for (char **name = names; *name && !change.dry_run; name++) {
        if (!await_erasure(selection->store, *name, &timer, error))
            return false;
    }
    return !outcome || error_pass(error, &outcome);
}
