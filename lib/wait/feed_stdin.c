#include "wait/feed.h"

#include "base/scan.h"
#include "message/receipt.h"
#include "select/input.h"
#include "select/named.h"
#include "store/endings.h"

#include <unistd.h>

#define BATCH_LINES 1000
#define BATCH_BYTES (4 * MIB)

/* If a line names a message that a standby lacks, the standby gets this long to catch up. */
#define LAG_MS 30000
#define LAG_STEP_MS 50

struct stdin_feed {
    struct feed feed;
    struct input input;

    /* The lines that are read, and not yet on the roster. */
    GArray *references;
    GStringChunk *arena;
    bool is_full; /* more lines may be ready */
    int64_t read_ms;
};

static void add_missing(struct feed *feed, int64_t line)
{
    roster_add_missing(feed->roster, g_strdup_printf("stdin:%" G_GINT64_FORMAT, line));
}

/* A receipt has no seq if nothing was stored for its input. */
static bool is_empty_receipt(struct span line)
{
    enum receipt_outcome outcome;
    struct span seq;

    return line.length && receipt_parse(line, &outcome, NULL) && outcome != RECEIPT_ACCEPTED &&
           !scan_member(line, "seq", &seq);
}

static bool read_batch(struct stdin_feed *self, GError **error)
{
    size_t bytes = 0;

    self->is_full = true;
    for (int lines = 0; lines < BATCH_LINES && bytes < BATCH_BYTES && self->is_full; lines++) {
        g_autoptr(GError) cause = NULL;
        struct reference reference;
        struct span line = {0};

        if (input_next(&self->input, self->arena, &line, &reference, &cause)) {
            if (!reference_is_foreign(&reference, self->feed.inbox))
                g_array_append_val(self->references, reference);
        } else if (!cause) {
            self->is_full = false;
        } else if (error_is(cause, INBOX_ERROR_DATA) && is_empty_receipt(line)) {
            add_missing(&self->feed, self->input.number);
        } else {
            return error_pass(error, &cause);
        }
        bytes += line.length;
    }
    self->read_ms = clock_ms();
    return true;
}

/* Remove the references whose seqs are in `stored`. Both arrays are sorted by seq. */
static void drop_stored(GArray *references, const GArray *stored)
{
    guint kept = 0;

    for (guint i = 0, next = 0; i < references->len; i++) {
        struct reference reference = g_array_index(references, struct reference, i);

        while (next < stored->len && g_array_index(stored, int64_t, next) < reference.seq)
            next++;
        if (next == stored->len || g_array_index(stored, int64_t, next) != reference.seq)
            g_array_index(references, struct reference, kept++) = reference;
    }
    g_array_set_size(references, kept);
}

static bool add_stored(struct feed *feed, GArray *stored, GError **error)
{
    g_auto(walk_t) walk = {.store = feed->roster->store,
                           .filter = feed->filter,
                           .inbox = feed->inbox,
                           .seqs = stored,
                           .count = feed->roster->counts.selected};
    g_autoptr(GError) cause = NULL;

    while (stored->len && walk_next(&walk, &cause)) {
        if (!roster_add(feed->roster, walk.page.listings, error))
            return false;
    }
    return !cause || error_pass(error, &cause);
}

static bool add_batch(struct stdin_feed *self, GError **error)
{
    struct feed *feed = &self->feed;
    struct store *store = feed->roster->store;
    g_autoptr(GArray) stored = g_array_new(false, false, sizeof(int64_t));

    if (!named_check(&(struct named){.store = store}, self->references, stored, error) ||
        !add_stored(feed, stored, error))
        return false;
    drop_stored(self->references, stored);
    if (self->references->len && store_is_standby(store) && clock_ms() < self->read_ms + LAG_MS)
        return true;
    for (guint i = 0; i < self->references->len; i++) {
        const struct reference *reference = &g_array_index(self->references, struct reference, i);

        if (!roster_has_had(feed->roster, reference->seq))
            add_missing(feed, reference->line);
    }
    g_array_set_size(self->references, 0);
    g_string_chunk_clear(self->arena);
    return true;
}

static bool step(struct feed *feed, GError **error)
{
    struct stdin_feed *self = (struct stdin_feed *)feed;
    bool lags;

    if ((!self->references->len && !read_batch(self, error)) || !add_batch(self, error))
        return false;
    lags = self->references->len;
    if (!lags && self->is_full)
        feed->state = FEED_BUSY;
    else
        feed->state = lags || !self->input.lines.ended ? FEED_OPEN : FEED_SPENT;
    feed->fd = feed->state == FEED_OPEN && !lags ? STDIN_FILENO : -1;
    feed->step_at_ms = lags ? clock_ms() + LAG_STEP_MS : 0;
    return true;
}

static void free_feed(struct feed *feed)
{
    struct stdin_feed *self = (struct stdin_feed *)feed;

    input_clear(&self->input);
    g_array_unref(self->references);
    g_string_chunk_free(self->arena);
    g_free(self);
}

struct feed *feed_from_stdin(struct roster *roster, const struct filter *filter, const char *inbox)
{
    struct stdin_feed *self = g_new0(struct stdin_feed, 1);

    self->feed = (struct feed){step, free_feed, roster, filter, inbox, .fd = -1};
    self->input.never_blocks = true;
    self->references = g_array_new(false, false, sizeof(struct reference));
    self->arena = g_string_chunk_new(64 * KIB);
    roster->remembers = true;
    return &self->feed;
}
