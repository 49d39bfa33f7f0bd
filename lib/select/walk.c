#include "select/walk.h"

#define PAGE_COUNT 1000
#define LEAST_COUNT 50
#define PAGE_BYTES (2 * MIB)

/* How many seqs one statement looks at. It grows while matches are rare and statements quick. */
#define MAX_SEQ_RANGE 256000
#define QUICK_MS 1000

/* Reading this many messages costs about as much as the statements that would skip them. */
#define WIDE_GAP 8000

bool walk_is_full(const struct walk *walk)
{
    return walk->filter->limit && walk->count >= walk->filter->limit;
}

static int page_count(const struct walk *walk)
{
    const struct filter *filter = walk->filter;

    if (!filter->limit || filter_reads_payload(filter) || filter->groups || walk->has_skipped)
        return walk->page_limit;
    return (int)MIN(MAX(filter->limit - walk->count, LEAST_COUNT), walk->page_limit);
}

/* The next page of `walk->seqs`. */
static GArray *next_seqs(struct walk *walk)
{
    GArray *seqs = g_array_new(false, false, sizeof(int64_t));
    const GArray *all = walk->seqs;

    while (walk->position < all->len && g_array_index(all, int64_t, walk->position) <= walk->after)
        walk->position++;
    for (guint i = walk->position; i < all->len && seqs->len < PAGE_COUNT; i++)
        g_array_append_val(seqs, g_array_index(all, int64_t, i));
    return seqs;
}

/* A payload may be any size, so a search that reads payloads begins with small pages. */
static int least_step(const struct walk *walk)
{
    return filter_reads_payload(walk->filter) ? LEAST_COUNT : PAGE_COUNT;
}

/*
 * Ask for little more than will fit. The database tests every match that is asked for, even those
 * that the page has no room for.
 */
static void size_next_page(struct walk *walk, int64_t spent_ms)
{
    const struct page *page = &walk->page;

    if (page->cut)
        walk->seq_range = page->cut - walk->after;
    else if (spent_ms < QUICK_MS)
        walk->seq_range *= 2;
    walk->seq_range = CLAMP(walk->seq_range, least_step(walk), MAX_SEQ_RANGE);
    walk->page_limit = 2 * (page->heavy ? (int)page->listings->len : walk->page_limit);
    walk->page_limit = CLAMP(walk->page_limit, 1, PAGE_COUNT);
}

/* Whether the database finds the filter's messages without going through the others. */
static bool has_index(const struct filter *filter)
{
    return filter->ids || filter->correlation_ids || filter->keys;
}

static int errors_needed(const struct walk *walk)
{
    if (walk->filter->contains)
        return FIND_ALL_ERRORS;
    return walk->filter->groups ? MAX(walk->errors, 1) : walk->errors;
}

static bool read_page(struct walk *walk, GError **error)
{
    g_autoptr(GArray) seqs = walk->seqs ? next_seqs(walk) : NULL;
    struct search search = {
        .filter = walk->filter,
        .inbox = walk->inbox,
        .now_us = walk->extent.now_us,
        .seqs = seqs,
        .first = walk->after + 1,
        .last = walk->last,
        .count = page_count(walk),
        .payloads = walk->payloads || filter_reads_payload(walk->filter),
        .bytes = walk->page_bytes,
        .errors = errors_needed(walk),
    };
    int64_t began_ms = clock_ms();

    if (search.payloads && (!search.bytes || search.bytes > PAGE_BYTES))
        search.bytes = PAGE_BYTES;
    if (seqs && seqs->len)
        search.last = g_array_index(seqs, int64_t, seqs->len - 1);
    else if (!seqs && !has_index(walk->filter))
        search.last = MIN(walk->after + walk->seq_range, search.last);
    if (!store_find(walk->store, &search, &walk->page, error))
        return false;
    size_next_page(walk, clock_ms() - began_ms);
    walk->after = walk->page.cut ? walk->page.cut : search.last;
    return true;
}

/* Apply the parts of the filter that the database does not, then `skip` and the limit. */
static void filter_page(struct walk *walk)
{
    struct page *page = &walk->page;
    guint kept = 0;

    for (guint i = 0; i < page->listings->len; i++) {
        const struct listing *listing = page_at(page, i);
        enum skip skip = walk->skip ? walk->skip(walk, listing) : SKIP_NONE;

        if (!filter_matches_rest(walk->filter, listing))
            continue;
        if (skip != SKIP_NONE) {
            walk->skipped[skip]++;
            walk->has_skipped = true;
        } else if (walk_is_full(walk)) {
            walk->after = listing->message.seq - 1;
            break;
        } else {
            *page_at(page, kept++) = *listing;
            walk->count++;
        }
    }
    g_array_set_size(page->listings, kept);
}

static bool may_skip(const struct walk *walk)
{
    return !walk->seqs && walk->after < walk->last &&
           (!walk->page.cut || !walk->page.listings->len);
}

/*
 * After a page that did not fill, skip the seqs that cannot match. Finding the seqs of the filter's
 * period costs more, so a walk asks for them only after it has met an empty page.
 */
static bool skip_ahead(struct walk *walk, GError **error)
{
    const struct filter *filter = walk->filter;
    bool has_period = !filter->of_death && (filter->since.given || filter->until.given);
    struct search rest = {
        .filter = filter,
        .inbox = walk->inbox,
        .now_us = walk->extent.now_us,
        .first = walk->after + 1,
        .last = walk->last,
    };

    if (!store_narrow_to_states(walk->store, &rest, error))
        return false;
    if (has_period && !walk->knows_period && !walk->page.listings->len &&
        rest.last - rest.first >= PAGE_COUNT) {
        if (!store_narrow_to_period(walk->store, &rest, error))
            return false;
        walk->knows_period = true;
    }
    /* A search of done messages reads every message in its range, so it should not span gaps. */
    if (rest.first - walk->after > WIDE_GAP && filter->states & FILTER_STATE(LISTING_DONE))
        walk->seq_range = least_step(walk);
    walk->after = rest.first - 1;
    walk->last = rest.last;
    return true;
}

static int64_t last_seq(const struct walk *walk)
{
    const GArray *seqs = walk->seqs;

    if (!seqs)
        return walk->extent.last;
    return seqs->len ? MIN(g_array_index(seqs, int64_t, seqs->len - 1), walk->extent.last) : 0;
}

/* A walk always reads at least one page, so that a series of short walks makes progress. */
static bool is_out_of_time(const struct walk *walk)
{
    return walk->deadline_ms && walk->page.listings && clock_ms() > walk->deadline_ms;
}

bool walk_next(struct walk *walk, GError **error)
{
    if (!walk->seq_range) {
        if (!store_extent(walk->store, &walk->extent, error))
            return false;
        walk->after = MAX(walk->after, walk->extent.first - 1);
        walk->last = last_seq(walk);
        walk->seq_range = walk->page_limit = least_step(walk);
    }
    for (;;) {
        walk->exhausted = walk->after >= walk->last;
        if (walk->exhausted || walk_is_full(walk) || is_out_of_time(walk) ||
            !read_page(walk, error))
            return false;
        if (may_skip(walk) && !skip_ahead(walk, error))
            return false;
        filter_page(walk);
        if (walk->page.listings->len)
            return true;
    }
}

struct walk walk_again(const struct walk *walk)
{
    return (struct walk){
        .store = walk->store,
        .filter = walk->filter,
        .inbox = walk->inbox,
        .seqs = walk->seqs,
        .skip = walk->skip,
        .after = walk->after,
        .deadline_ms = walk->deadline_ms,
    };
}

void walk_clear(struct walk *walk)
{
    page_clear(&walk->page);
}
