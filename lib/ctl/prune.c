#include "ctl/prune.h"

#include "base/log.h"
#include "base/units.h"
#include "store/change.h"
#include "store/control.h"
#include "store/find.h"

static bool parse_age(const char *option, const char *word, int64_t *ms, GError **error)
{
    g_autoptr(GError) cause = NULL;

    *ms = -1;
    return !word || duration_parse_with_unit(word, ms, &cause) ||
           error_set(error, INBOX_ERROR_USAGE, "%s: %s", option, cause->message);
}

bool retention_parse(const char *payloads, const char *ids, struct retention *retention,
                     GError **error)
{
    if (!payloads && !ids)
        return error_set(
            error, INBOX_ERROR_USAGE,
            "say what to prune, as in --payloads 7d --ids 90d; or have the workers prune "
            "continuously, with inbox-ctl set -i NAME keep-payloads=7d keep-ids=90d");
    if (!parse_age("--payloads", payloads, &retention->payloads_ms, error) ||
        !parse_age("--ids", ids, &retention->ids_ms, error))
        return false;
    return !ids || retention->ids_ms >= retention->payloads_ms ||
           error_set(error, INBOX_ERROR_USAGE,
                     "--ids is shorter than --payloads, but a payload cannot outlive its id");
}

/* Messages that finished before this time are pruned. 0 means that none are. */
static int64_t cutoff_us(int64_t now_us, int64_t age_ms)
{
    return age_ms < 0 ? 0 : MAX(now_us - age_ms * 1000, 0);
}

static bool prune_depth(struct store *store, const char *inbox, enum prune_depth depth,
                        int64_t before_us, GError **error)
{
    const char *what = depth == PRUNE_IDS ? "ids" : "payloads";
    int64_t total = 0;
    int64_t count;

    if (!before_us)
        return true;
    do {
        if (!store_prune(store, inbox, depth, before_us, &count, error))
            return false;
        total += count;
        log_progress("%s: %" G_GINT64_FORMAT " %s so far", inbox, total, what);
    } while (count);
    log_info("pruned", "%s: %s pruned: %" G_GINT64_FORMAT, inbox, what, total);
    return true;
}

bool prune_run(struct store *store, const char *inbox, const struct retention *retention,
               GError **error)
{
    g_auto(GStrv) names = store_inboxes(store, inbox, error);
    struct extent extent;
    int64_t left;

    if (!names || !store_extent(store, &extent, error))
        return false;
    /* Ids go first, so that no row is rewritten only to be deleted. */
    for (char **name = names; *name; name++) {
        if (!store_finish_erasing(store, *name, &left, error) ||
            !prune_depth(store, *name, PRUNE_IDS, cutoff_us(extent.now_us, retention->ids_ms),
                         error) ||
            !prune_depth(store, *name, PRUNE_PAYLOADS,
                         cutoff_us(extent.now_us, retention->payloads_ms), error))
            return false;
    }
    return true;
}

bool prune_count(struct store *store, const char *inbox, const struct retention *retention,
                 int64_t *count, GError **error)
{
    g_auto(GStrv) names = store_inboxes(store, inbox, error);
    struct extent extent;

    *count = 0;
    if (!names || (*names && !store_extent(store, &extent, error)))
        return false;
    for (char **name = names; *name; name++) {
        int64_t ids;
        int64_t payloads;

        if (!store_prunable(store, *name, cutoff_us(extent.now_us, retention->ids_ms),
                            cutoff_us(extent.now_us, retention->payloads_ms), &ids, &payloads,
                            error))
            return false;
        log_info("dry_run",
                 "%s: of the finished messages, %" G_GINT64_FORMAT
                 " would be deleted, and %" G_GINT64_FORMAT " more would lose their payloads",
                 *name, ids, payloads);
        *count += ids + payloads;
    }
    return true;
}
