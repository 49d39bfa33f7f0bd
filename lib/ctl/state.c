#include "ctl/state.h"

#include "base/log.h"
#include "ctl/poll_timer.h"

/* A worker that cron or a supervisor is just starting gets this long to show up. */
#define NO_WORKER_MS 2000
#define TENANTS_NAMED 20

static bool give_up(const char *inbox, const struct progress *progress, GError **error)
{
    if (progress->state == RUN_RUNNING)
        return error_set(error, INBOX_ERROR_NOT_FOUND,
                         "someone resumed %s while this command was waiting", inbox);
    if (progress->state == RUN_PAUSED)
        return error_set(error, INBOX_ERROR_NOT_FOUND,
                         "timed out: %s is paused, with %" G_GINT64_FORMAT " still in flight",
                         inbox, progress->leased);
    return error_set(error, INBOX_ERROR_NOT_FOUND,
                     "timed out: %s is still draining, with %" G_GINT64_FORMAT
                     " in flight and %" G_GINT64_FORMAT " to start%s",
                     inbox, progress->leased, progress->due,
                     progress->workers ? "" : ", but no worker");
}

static bool await_pause(struct store *store, const char *inbox, const struct poll_timer *timer,
                        bool *unsettled, GError **error)
{
    struct progress progress;
    bool warned = false;

    while (store_progress(store, inbox, &progress, error)) {
        if (progress.state == RUN_PAUSED && progress.leased == 0)
            return true;
        if (!progress.workers && !warned && poll_timer_spent_ms(timer) > NO_WORKER_MS) {
            log_warn("no_worker", "%s has no worker, and the drain waits for one", inbox);
            warned = true;
        }
        log_progress("%s: %" G_GINT64_FORMAT " in flight, %" G_GINT64_FORMAT " to start", inbox,
                     progress.leased, progress.due);
        if (progress.state == RUN_RUNNING || !poll_timer_wait(timer)) {
            *unsettled = true;
            return give_up(inbox, &progress, error);
        }
    }
    return false;
}

static bool name_paused_tenants(struct store *store, const char *inbox, GError **error)
{
    g_auto(GStrv) tenants = store_paused_tenants(store, inbox, error);
    g_autoptr(GString) list = g_string_new(NULL);
    guint count = tenants ? g_strv_length(tenants) : 0;

    for (guint i = 0; i < MIN(count, TENANTS_NAMED); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", tenants[i]);
    if (count > TENANTS_NAMED)
        g_string_append_printf(list, " and %u more, which inbox-ctl settings lists",
                               count - TENANTS_NAMED);
    if (count)
        log_warn("tenants_skipped", "the drain of %s skips the paused tenant%s %s", inbox,
                 count == 1 ? "" : "s", list->str);
    return tenants;
}

bool state_change(struct store *store, const char *inbox, enum run_state state, int64_t timeout_ms,
                  bool *unsettled, GError **error)
{
    struct poll_timer timer = poll_timer_begin(timeout_ms);
    g_auto(GStrv) names = store_inboxes(store, inbox, error);

    *unsettled = false;
    if (!names)
        return false;
    for (char **name = names; *name; name++) {
        if (!store_set_state(store, *name, state, error) ||
            (state == RUN_DRAINING && !name_paused_tenants(store, *name, error)))
            return false;
    }
    for (char **name = names; *name; name++) {
        if (state == RUN_RUNNING)
            log_info("resumed", "%s is running", *name);
        else if (await_pause(store, *name, &timer, unsettled, error))
            log_info("paused", "%s is paused, with nothing in flight", *name);
        else
            return false;
    }
    return true;
}
