#include "wait/feed.h"

#include "store/endings.h"

#define STEP_MS 100
#define SEARCH_AGAIN_MS 1000

struct filter_feed {
    struct feed feed;
    struct walk walk; /* the search that is under way, or the last */
    bool has_begun;
    GHashTable *unmatched; /* the ids not found yet, if the filter has nothing but ids */

    /* For a join: a wait by correlation id, which includes what its messages send. */
    int64_t searched_ms;
    int64_t accounted;     /* how many had ended when the last search began */
    int64_t lowest_sender; /* the lowest seq that may have sent a message that the search missed */
};

static bool is_join(const struct feed *feed)
{
    return feed->filter->correlation_ids && !feed->filter->limit;
}

static int64_t count_ended(const struct roster *roster)
{
    return roster->counts.selected - roster->counts.unfinished;
}

/* Pass over the history from before --since. */
static bool begin(struct filter_feed *self, GError **error)
{
    const struct moment *since = &self->feed.filter->since;
    struct walk *walk = &self->walk;
    struct extent extent = {0};

    self->has_begun =
        !since->given ||
        (store_extent(walk->store, &extent, error) &&
         (!extent.last ||
          store_seq_before(walk->store, moment_us(since, extent.now_us), &walk->after, error)));
    return self->has_begun;
}

/* What a message sends is stored in the commit that ends it, and has a higher seq. */
static void search_again(struct filter_feed *self)
{
    struct walk again = walk_again(&self->walk);

    again.after = self->lowest_sender;
    walk_clear(&self->walk);
    self->walk = again;
    self->accounted = count_ended(self->feed.roster);
    self->lowest_sender = seq_set_next(&self->feed.roster->pending, 0);
    self->feed.state = FEED_BUSY;
}

/*
 * Between searches, decide when to search again. Each search rereads the join's messages, so
 * searches are spaced out while any of them is unfinished.
 */
static void rest(struct filter_feed *self)
{
    struct feed *feed = &self->feed;
    int64_t due_ms = self->searched_ms + SEARCH_AGAIN_MS;

    feed->state = FEED_SPENT;
    feed->step_at_ms = 0;
    if (!is_join(feed) || count_ended(feed->roster) == self->accounted)
        return;
    if (feed->is_hurried || !feed->roster->pending.size || clock_ms() >= due_ms) {
        search_again(self);
        return;
    }
    feed->state = FEED_OPEN;
    feed->step_at_ms = due_ms;
}

static bool add_page(struct filter_feed *self, GError **error)
{
    struct roster *roster = self->feed.roster;
    struct page *page = &self->walk.page;

    for (guint i = 0; i < page->listings->len; i++) {
        const struct listing *listing = page_at(page, i);
        int64_t seq = listing->message.seq;

        g_hash_table_remove(self->unmatched, listing->message.id);
        if (listing->claimed_id)
            g_hash_table_remove(self->unmatched, listing->claimed_id);
        if (!roster_has_had(roster, seq) && (!self->lowest_sender || seq < self->lowest_sender))
            self->lowest_sender = seq;
    }
    return roster_add(roster, page->listings, error);
}

/* Count each id that matched nothing as missing, so that a mistyped id does not pass for done. */
static void add_unmatched(struct filter_feed *self)
{
    const GPtrArray *ids = self->feed.filter->ids;

    for (guint i = 0; ids && i < ids->len && self->feed.roster->counts.selected; i++) {
        if (g_hash_table_remove(self->unmatched, ids->pdata[i]))
            roster_add_missing(self->feed.roster, g_strconcat("the id ", ids->pdata[i], NULL));
    }
}

static bool step(struct feed *feed, GError **error)
{
    struct filter_feed *self = (struct filter_feed *)feed;
    g_autoptr(GError) cause = NULL;

    if (feed->state != FEED_BUSY) {
        rest(self);
        return true;
    }
    if (!self->has_begun && !begin(self, error))
        return false;
    self->walk.deadline_ms = clock_ms() + STEP_MS;
    if (walk_next(&self->walk, &cause))
        return add_page(self, error);
    if (cause)
        return error_pass(error, &cause);
    if (self->walk.exhausted || walk_is_full(&self->walk)) {
        self->searched_ms = clock_ms();
        add_unmatched(self);
        rest(self);
    }
    return true;
}

static void free_feed(struct feed *feed)
{
    walk_clear(&((struct filter_feed *)feed)->walk);
    g_hash_table_unref(((struct filter_feed *)feed)->unmatched);
    g_free(feed);
}

static bool selects_by_id_alone(const struct filter *filter)
{
    struct filter others = *filter;

    others.ids = NULL;
    return filter->ids && filter->states == FILTER_ANY_STATE && !filter_is_given(&others);
}

struct feed *feed_by_filter(struct roster *roster, const struct filter *filter, const char *inbox,
                            GArray *seqs)
{
    struct filter_feed *self = g_new0(struct filter_feed, 1);

    self->feed = (struct feed){step, free_feed, roster, filter, inbox, .fd = -1};
    self->walk =
        (struct walk){.store = roster->store, .filter = filter, .inbox = inbox, .seqs = seqs};
    self->unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; !seqs && selects_by_id_alone(filter) && i < filter->ids->len; i++)
        g_hash_table_add(self->unmatched, filter->ids->pdata[i]);
    roster->remembers = is_join(&self->feed);
    return &self->feed;
}
