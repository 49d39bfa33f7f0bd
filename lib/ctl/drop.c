#include "ctl/drop.h"

#include "base/log.h"
#include "ctl/poll_timer.h"
#include "ctl/prune.h"
#include "ctl/state.h"
#include "select/apply.h"
#include "store/status.h"

/* The most passes that a drop makes while new messages keep arriving. */
#define ROUNDS 5

/* An ingester that reads a source checks in more often than this. */
#define SOURCE_GONE_MS 30000

static const struct retention keep_nothing = {.payloads_ms = -1, .ids_ms = 0};

struct census {
    int64_t unfinished;
    int64_t dead;
    bool has_users; /* a worker or an ingester is running */
};

static bool take_census(struct store *store, const char *inbox, struct census *census,
                        GError **error)
{
    g_auto(report_t) report = {0};
    const struct status *status;

    *census = (struct census){0};
    if (!store_report(store, inbox, REPORT_DEPTHS, &report, error))
        return false;
    if (!report.inboxes->len)
        return error_set(error, INBOX_ERROR_NOT_FOUND, "there is no inbox '%s'", inbox);
    status = report_at(&report, 0);
    for (int state = 0; state < LISTING_DONE; state++)
        census->unfinished += status->depths[state];
    census->dead = status->depths[LISTING_DEAD];
    census->has_users = status->workers->len ||
                        (status->source_seen_ms >= 0 && status->source_seen_ms < SOURCE_GONE_MS);
    return true;
}

static bool check_force(struct drop *drop, const struct census *census, GError **error)
{
    drop->is_in_use = !drop->force && (census->unfinished || census->dead);
    return !drop->is_in_use ||
           error_set(error, INBOX_ERROR_NOT_FOUND,
                     "%s has %" G_GINT64_FORMAT " unfinished and %" G_GINT64_FORMAT
                     " dead messages, which would be lost; to drop it anyway, add --force",
                     drop->inbox, census->unfinished, census->dead);
}

/* Pause the inbox first, so that erasing a message does not start the next message of its key. */
static bool erase_unfinished(struct store *store, struct drop *drop, GError **error)
{
    const struct filter unfinished = {.states = change_states(CHANGE_STOP)};
    g_auto(walk_t) walk = {.store = store, .filter = &unfinished, .inbox = drop->inbox};

    return store_set_state(store, drop->inbox, RUN_PAUSED, error) &&
           change_apply(&(struct change){.kind = CHANGE_ERASE}, &walk, error) &&
           state_change(store, drop->inbox, RUN_PAUSED, drop->timeout_ms, &drop->is_in_use, error);
}

static bool try_once(struct store *store, struct drop *drop, const struct census *census,
                     enum drop_step *step, GError **error)
{
    if ((census->unfinished || census->dead) && !erase_unfinished(store, drop, error))
        return false;
    if (!prune_run(store, drop->inbox, &keep_nothing, error))
        return false;
    do {
        if (!store_drop_empty(store, drop->inbox, step, error))
            return false;
    } while (*step == DROP_UNDER_WAY);
    return true;
}

static bool delete_all(struct store *store, struct drop *drop, struct census census, GError **error)
{
    struct poll_timer timer = poll_timer_begin(-1);
    enum drop_step step;

    for (int round = 1; try_once(store, drop, &census, &step, error); round++) {
        if (step == DROP_DONE)
            return true;
        if (!take_census(store, drop->inbox, &census, error))
            return false;
        drop->is_in_use = (!drop->force && (census.unfinished || census.dead)) || round == ROUNDS ||
                          !poll_timer_wait(&timer);
        if (drop->is_in_use)
            return error_set(error, INBOX_ERROR_NOT_FOUND,
                             "new messages arrived during the drop, so stop their senders first");
    }
    return false;
}

bool drop_run(struct store *store, struct drop *drop, GError **error)
{
    struct census census;
    int64_t payloads;
    struct extent extent;

    if (!take_census(store, drop->inbox, &census, error) || !check_force(drop, &census, error) ||
        !store_extent(store, &extent, error) ||
        !store_prunable(store, drop->inbox, extent.now_us, 0, &drop->messages, &payloads, error))
        return false;
    drop->messages += census.unfinished + census.dead;
    if (!drop->dry_run && !delete_all(store, drop, census, error)) {
        g_prefix_error(
            error,
            "%s is only partly dropped%s (some messages may be gone; run drop again to finish): ",
            drop->inbox, drop->force ? " and may stay paused until inbox-ctl resume" : "");
        return false;
    }
    log_info(drop->dry_run ? "dry_run" : "dropped",
             "%s %s dropped, with %" G_GINT64_FORMAT " message%s", drop->inbox,
             drop->dry_run ? "would be" : "is", drop->messages, drop->messages == 1 ? "" : "s");
    drop->is_in_use = census.has_users;
    if (drop->is_in_use)
        log_warn("still_in_use",
                 "a worker or an ingester of %s is running, and will create it again, empty and "
                 "with no settings",
                 drop->inbox);
    return true;
}
