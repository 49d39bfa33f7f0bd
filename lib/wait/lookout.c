#include "wait/lookout.h"

#include "store/endings.h"
#include "store/listen.h"

#define WATCH_SEQS 10000 /* more than the database will watch for one session */
#define WATCH_AGAIN_MS 30000

#define MOST_REST_MS 20
#define LEAST_POLL_MS 50
#define MOST_POLL_MS 1000
#define SAFETY_MS 5000 /* for changes that bypass the triggers, and a link that has gone silent */

static void take_news(struct lookout *lookout)
{
    int64_t first;
    int64_t last;

    while (store_next_ending(lookout->roster->store, &first, &last)) {
        int64_t next = seq_set_next(&lookout->roster->pending, first - 1);

        lookout->is_woken |= next && next <= last;
    }
}

/*
 * The pause before the next look. With many messages pending, looks take at most a quarter of the
 * time. With few, looks are cheap and need little pause.
 */
static int64_t pause_ms(const struct lookout *lookout)
{
    const struct roster *roster = lookout->roster;
    int64_t least_ms = MIN(3 * lookout->search_ms, roster->pending.size - 1);
    int64_t quiet_ms = lookout->looked_ms - lookout->news_ms;

    if (lookout->found_some)
        return MAX(least_ms, MIN(roster->pending.size - 1, MOST_REST_MS));
    if (lookout->is_woken || lookout->is_unwatched || lookout->selected != roster->counts.selected)
        return least_ms;
    if (lookout->is_sure) /* unless the watch has been lost since */
        return store_listening_fd(roster->store) < 0 ? least_ms : MAX(least_ms, SAFETY_MS);
    return MAX(least_ms, CLAMP(quiet_ms / 4, LEAST_POLL_MS, MOST_POLL_MS));
}

int64_t lookout_due_ms(struct lookout *lookout)
{
    take_news(lookout);
    return lookout->roster->pending.size ? lookout->looked_ms + pause_ms(lookout) : G_MAXINT64;
}

static void watch(struct lookout *lookout)
{
    g_autoptr(GArray) seqs = seq_set_page(&lookout->roster->pending, 0, WATCH_SEQS);

    if (clock_ms() >= lookout->watch_at_ms &&
        !store_watch_endings(lookout->roster->store, seqs, &lookout->is_sure))
        lookout->watch_at_ms = clock_ms() + WATCH_AGAIN_MS;
}

bool lookout_look(struct lookout *lookout, bool may_sleep, GError **error)
{
    struct roster *roster = lookout->roster;
    int64_t pending = roster->pending.size;
    bool has_grown = lookout->selected != roster->counts.selected;
    bool is_busy = !may_sleep || lookout->found_some;

    if (!store_connect(roster->store, error))
        return false;
    /* A sure watch, which misses no end, stays sure until it is dropped or the roster grows. */
    lookout->is_sure &= !has_grown && store_listening_fd(roster->store) >= 0;
    if (!is_busy && !lookout->is_sure)
        watch(lookout);
    if (!roster_look(roster, &lookout->search_ms, error))
        return false;
    lookout->looks++;
    lookout->wakings += lookout->is_woken;
    lookout->found_some = roster->pending.size < pending;
    lookout->is_woken = false;
    lookout->is_unwatched = is_busy;
    lookout->selected = roster->counts.selected;
    lookout->looked_ms = clock_ms();
    if (lookout->found_some || has_grown)
        lookout->news_ms = lookout->looked_ms;
    return true;
}
