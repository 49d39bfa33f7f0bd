#include "wait/roster.h"

#include "cli/table.h"
#include "store/endings.h"

#define LOOK_SEQS 20000 /* for one statement */
#define NAMED 5
#define ERROR_WIDTH 120

static void append_state(GString *out, const struct listing *listing)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(256);
    const char *error = listing_last_error(listing, arena);
    g_autofree char *gist = error ? gist_format(error, ERROR_WIDTH) : NULL;

    g_string_append_printf(out, "%s in %s is %s", listing->message.id, listing->message.inbox,
                           listing_state_names[listing->state]);
    if (listing->reason || gist)
        g_string_append_printf(out, " (%s%s%s)", listing->reason ? listing->reason : "",
                               listing->reason && gist ? ": " : "", gist ? gist : "");
}

static void strike_off(struct roster *roster, int64_t seq)
{
    seq_set_remove(&roster->pending, seq);
    roster->counts.unfinished--;
}

static void hand_over(struct roster *roster, const struct listing *listing)
{
    roster->is_refused = !roster->sink(roster->data, listing);
    strike_off(roster, listing->message.seq);
    if (listing->state == LISTING_DONE) {
        roster->counts.done++;
        roster->pruned += !listing->message.payload.data;
    } else if (roster->counts.failed++ == 0) {
        GString *text = g_string_new(NULL);

        append_state(text, listing);
        roster->first_failed = g_string_free(text, false);
    }
}

static void count_missing(struct roster *roster, char *name)
{
    if (roster->counts.missing++ == 0)
        roster->first_missing = name;
    else
        g_free(name);
}

/* Count as missing the seqs from index `*next` on that are below `end`: the walk found none. */
static void pass_missing(struct roster *roster, const GArray *seqs, guint *next, int64_t end)
{
    for (; *next < seqs->len && g_array_index(seqs, int64_t, *next) < end; ++*next) {
        int64_t seq = g_array_index(seqs, int64_t, *next);

        strike_off(roster, seq);
        count_missing(roster, g_strdup_printf("seq %" G_GINT64_FORMAT, seq));
    }
}

/*
 * Give the sink these messages, which had ended a moment ago. A message that has since been retried
 * or replayed stays pending.
 */
static bool hand_over_all(struct roster *roster, GArray *seqs, GError **error)
{
    g_auto(walk_t) walk = {.store = roster->store,
                           .filter = &filter_everything,
                           .seqs = seqs,
                           .payloads = true,
                           .errors = FIND_ALL_ERRORS};
    g_autoptr(GError) cause = NULL;
    guint next = 0;

    /* The sink may block, and notifications must not pile up meanwhile. */
    if (seqs->len)
        store_unwatch_endings(roster->store);
    while (next < seqs->len && walk_next(&walk, &cause)) {
        for (guint i = 0; i < walk.page.listings->len; i++, next++) {
            const struct listing *listing = page_at(&walk.page, i);

            pass_missing(roster, seqs, &next, listing->message.seq);
            if (listing->state >= LISTING_DONE)
                hand_over(roster, listing);
            if (roster->is_refused)
                return true;
        }
    }
    if (cause)
        return error_pass(error, &cause);
    pass_missing(roster, seqs, &next, G_MAXINT64);
    return true;
}

bool roster_add(struct roster *roster, const GArray *listings, GError **error)
{
    g_autoptr(GArray) ended = g_array_new(false, false, sizeof(int64_t));

    for (guint i = 0; i < listings->len; i++) {
        const struct listing *listing = &g_array_index(listings, struct listing, i);

        if (roster_has_had(roster, listing->message.seq))
            continue;
        if (roster->remembers)
            seq_set_add(&roster->had, listing->message.seq);
        seq_set_add(&roster->pending, listing->message.seq);
        roster->counts.selected++;
        roster->counts.unfinished++;
        if (listing->state >= LISTING_DONE)
            g_array_append_val(ended, listing->message.seq);
    }
    return roster->is_refused || hand_over_all(roster, ended, error);
}

void roster_add_missing(struct roster *roster, char *name)
{
    roster->counts.selected++;
    count_missing(roster, name);
}

bool roster_look(struct roster *roster, int64_t *search_ms, GError **error)
{
    *search_ms = 0;
    for (int64_t after = 0; !roster->is_refused;) {
        g_autoptr(GArray) seqs = seq_set_page(&roster->pending, after, LOOK_SEQS);
        g_autoptr(GArray) ended = g_array_new(false, false, sizeof(int64_t));
        int64_t began_ms = clock_ms();

        if (!seqs->len)
            break;
        after = g_array_index(seqs, int64_t, seqs->len - 1);
        if (!store_find_ended(roster->store, seqs, ended, error))
            return false;
        *search_ms += clock_ms() - began_ms;
        if (!hand_over_all(roster, ended, error))
            return false;
    }
    return true;
}

void roster_describe(const struct roster *roster, GString *out)
{
    g_autoptr(GArray) seqs = seq_set_page(&roster->pending, 0, NAMED);
    g_auto(walk_t) walk = {
        .store = roster->store, .filter = &filter_everything, .seqs = seqs, .errors = 1};

    if (!seqs->len || !walk_next(&walk, NULL))
        return;
    for (guint i = 0; i < walk.page.listings->len; i++)
        append_state(g_string_append(out, i ? ", " : ": "), page_at(&walk.page, i));
    if (roster->pending.size > walk.count)
        g_string_append_printf(out, ", and %" G_GINT64_FORMAT " more",
                               roster->pending.size - walk.count);
}

void roster_clear(struct roster *roster)
{
    seq_set_clear(&roster->pending);
    seq_set_clear(&roster->had);
    g_clear_pointer(&roster->first_failed, g_free);
    g_clear_pointer(&roster->first_missing, g_free);
}
