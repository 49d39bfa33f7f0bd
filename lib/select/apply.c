#include "select/apply.h"

#include "base/log.h"

/*
 * Bytes in a page of a purge or erase. Large payloads are slow to delete, and there is a deadline.
 */
#define REMOVAL_BYTES (64 * MIB)

/* The most messages that set_heads_aside() defers, which bounds their memory at 8 MB. */
#define MOST_HEADS 1000000

unsigned change_states(enum change_kind kind)
{
    const unsigned finished = FILTER_STATE(LISTING_DONE) | FILTER_STATE(LISTING_REMOVED);

    if (kind == CHANGE_CANCEL || kind == CHANGE_STOP)
        return FILTER_ANY_STATE & ~finished;
    if (kind == CHANGE_REPLAY)
        return finished;
    return kind == CHANGE_ERASE ? FILTER_ANY_STATE : FILTER_STATE(LISTING_DEAD);
}

/* Messages that fall due together share a ticket (one row), so delays are rounded to steps. */
int64_t change_delay_ms(const struct change *change, double fraction)
{
    int64_t step_ms = CLAMP(change->spread_ms / 100, 1, 1000);

    return (int64_t)((double)change->spread_ms * MIN(fraction, 1)) / step_ms * step_ms;
}

static bool count_all(const struct walk *model, int64_t *total, GError **error)
{
    g_auto(walk_t) walk = walk_again(model);
    g_autoptr(GError) cause = NULL;

    while (walk_next(&walk, &cause))
        log_progress("%" G_GINT64_FORMAT " counted", walk.count);
    *total = walk.count;
    return !cause || error_pass(error, &cause);
}

static int compare_inboxes(const void *a, const void *b)
{
    return strcmp(((const struct listing *)a)->message.inbox,
                  ((const struct listing *)b)->message.inbox);
}

static bool apply_page(struct change *change, struct walk *walk, int64_t total, GError **error)
{
    guint length = walk->page.listings->len;
    g_autofree int64_t *seqs = g_new(int64_t, length);
    g_autofree int64_t *delays_ms = g_new(int64_t, length);
    struct targets targets = {.start_us = walk->extent.now_us,
                              .priority = change->priority,
                              .stopping = change->stopping};

    g_array_sort(walk->page.listings, compare_inboxes); /* the sort is stable */
    for (guint i = 0; i < length; i++) {
        seqs[i] = page_at(&walk->page, i)->message.seq;
        delays_ms[i] =
            change_delay_ms(change, (double)(walk->count - length + i) / (double)MAX(total, 1));
    }
    for (guint first = 0, end = 0; first < length; first = end) {
        const struct listing *leader = page_at(&walk->page, first);

        while (end < length && compare_inboxes(leader, page_at(&walk->page, end)) == 0)
            end++;
        targets.inbox = leader->message.inbox;
        targets.count = end - first;
        targets.seqs = seqs + first;
        targets.delays_ms = delays_ms + first;
        if (!store_change(walk->store, change->kind, &targets, &change->changed, error))
            return false;
    }
    return true;
}

/* A conflict may be a resend with a new timestamp, so a retry skips it unless it was asked for. */
static enum skip skip_in_retry(const struct walk *walk, const struct listing *letter)
{
    if (listing_is_invalid(letter))
        return SKIP_INVALID;
    if (listing_is_conflict(letter) && !walk->seqs && !filter_asks_for(walk->filter, letter))
        return SKIP_CONFLICT;
    return SKIP_NONE;
}

static enum skip skip_in_replay(G_GNUC_UNUSED const struct walk *walk,
                                const struct listing *listing)
{
    return listing->is_stripped ? SKIP_STRIPPED : SKIP_NONE;
}

static enum skip skip_in_stop(G_GNUC_UNUSED const struct walk *walk, const struct listing *listing)
{
    return listing->state == LISTING_DEAD && !listing->holds_key ? SKIP_UNAFFECTED : SKIP_NONE;
}

static enum skip skip_in_cancel(const struct walk *walk, const struct listing *listing)
{
    return listing->state == LISTING_LEASED ? SKIP_RUNNING : skip_in_stop(walk, listing);
}

static walk_skipper *const skippers[] = {
    [CHANGE_RETRY] = skip_in_retry,   [CHANGE_REPLAY] = skip_in_replay, [CHANGE_PURGE] = NULL,
    [CHANGE_CANCEL] = skip_in_cancel, [CHANGE_STOP] = skip_in_stop,     [CHANGE_ERASE] = NULL,
};

/* Whether the later messages of this message's key cannot run until it is changed or has ended. */
static bool holds_up_key(const struct listing *listing)
{
    return listing->holds_key || (listing->message.key && (listing->state == LISTING_SCHEDULED ||
                                                           listing->state == LISTING_RETRYING ||
                                                           listing->state == LISTING_LEASED));
}

/*
 * Move the messages that hold up their keys from the page to `heads`, to be changed last. Changing
 * one now would start the next message of its key, which a later page may be about to change.
 */
static void set_heads_aside(const struct change *change, struct walk *walk, GArray *heads)
{
    struct page *page = &walk->page;
    guint kept = 0;

    if (change_is_revival(change->kind) || change->kind == CHANGE_PURGE)
        return;
    for (guint i = 0; i < page->listings->len; i++) {
        const struct listing *listing = page_at(page, i);

        if (holds_up_key(listing) && heads->len < MOST_HEADS)
            g_array_append_val(heads, listing->message.seq);
        else
            *page_at(page, kept++) = *listing;
    }
    g_array_set_size(page->listings, kept);
}

static bool apply_to_heads(struct change *change, const struct walk *first, GArray *heads,
                           GError **error)
{
    const struct filter filter = {.states = change_states(change->kind)};
    g_auto(walk_t) walk = {
        .store = first->store,
        .filter = &filter,
        .inbox = first->inbox,
        .seqs = heads,
        .page_bytes = first->page_bytes,
        .skip = first->skip,
    };
    g_autoptr(GError) cause = NULL;

    while (heads->len && walk_next(&walk, &cause)) {
        if (!apply_page(change, &walk, 0, error))
            return false;
    }
    change->running += walk.skipped[SKIP_RUNNING];
    return !cause || error_pass(error, &cause);
}

bool change_apply(struct change *change, struct walk *walk, GError **error)
{
    g_autoptr(GArray) heads = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GError) cause = NULL;
    int64_t total = 0;

    walk->skip = skippers[change->kind];
    if (change_is_removal(change->kind))
        walk->page_bytes = REMOVAL_BYTES;
    if (change->spread_ms && !change->dry_run && !count_all(walk, &total, error))
        return false;
    while (walk_next(walk, &cause)) {
        if (change->observe && !change->observe(change->observer_data, walk, error))
            return false;
        if (change->dry_run) {
            change->changed = walk->count;
        } else {
            set_heads_aside(change, walk, heads);
            if (!apply_page(change, walk, total, error))
                return false;
        }
        log_progress("%" G_GINT64_FORMAT " so far", change->changed);
    }
    change->invalid = walk->skipped[SKIP_INVALID];
    change->conflicts = walk->skipped[SKIP_CONFLICT];
    change->stripped = walk->skipped[SKIP_STRIPPED];
    change->running = walk->skipped[SKIP_RUNNING];
    return cause ? error_pass(error, &cause) : apply_to_heads(change, walk, heads, error);
}
