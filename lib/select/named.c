#include "select/named.h"

#include "select/input.h"
#include "select/walk.h"

#define BATCH_COUNT 1000
#define BATCH_BYTES (4 * MIB)

/* Lines that are read and not yet checked. */
struct unchecked_lines {
    GArray *references;
    GStringChunk *arena;
    size_t bytes;
};

static int compare_references(const void *a, const void *b)
{
    int64_t difference = ((const struct reference *)a)->seq - ((const struct reference *)b)->seq;

    return (difference > 0) - (difference < 0);
}

static bool check_line(const struct named *named, const struct reference *reference,
                       const struct message *stored, GError **error)
{
    if (named->irreversible && reference_is_bare(reference))
        return error_set(error, INBOX_ERROR_DATA,
                         "the line has a seq but no id, so it may come from another database, and "
                         "this change cannot be undone; keep the id too, as in jq -c '{seq, id}'");
    return reference_check(reference, stored, error);
}

/* `references` and `page` are sorted by seq. `*next` is the first reference not yet reached. */
static bool check_page(const struct named *named, const GArray *references, guint *next,
                       const struct page *page, GError **error)
{
    for (guint i = 0; i < page->listings->len; i++) {
        const struct message *stored = &page_at(page, i)->message;

        for (; *next < references->len; ++*next) {
            const struct reference *reference = &g_array_index(references, struct reference, *next);

            if (reference->seq > stored->seq)
                break;
            if (reference->seq == stored->seq && !check_line(named, reference, stored, error))
                return input_blame(reference->line, error);
        }
    }
    return true;
}

/*
 * Search every inbox and state, since even a line that the change would skip may reveal that the
 * input is from another database.
 */
bool named_check(const struct named *named, GArray *references, GArray *stored, GError **error)
{
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(int64_t));
    g_auto(walk_t) walk = {.store = named->store, .filter = &filter_everything, .seqs = seqs};
    g_autoptr(GError) cause = NULL;
    guint next = 0;

    g_array_sort(references, compare_references);
    for (guint i = 0; i < references->len; i++)
        g_array_append_val(seqs, g_array_index(references, struct reference, i).seq);
    seqs_sort(seqs);
    while (next < references->len && walk_next(&walk, &cause)) {
        if (!check_page(named, references, &next, &walk.page, error))
            return false;
        for (guint i = 0; stored && i < walk.page.listings->len; i++)
            g_array_append_val(stored, page_at(&walk.page, i)->message.seq);
    }
    return !cause || error_pass(error, &cause);
}

static bool check_batch(const struct named *named, struct unchecked_lines *batch, GError **error)
{
    bool agrees = named_check(named, batch->references, NULL, error);

    g_array_set_size(batch->references, 0);
    g_string_chunk_clear(batch->arena);
    batch->bytes = 0;
    return agrees;
}

static bool read_all(struct named *named, struct unchecked_lines *batch, GArray *seqs,
                     GError **error)
{
    g_auto(input_t) input = {0};
    g_autoptr(GError) cause = NULL;
    struct reference reference;
    struct span line;

    while (input_next(&input, batch->arena, &line, &reference, &cause)) {
        if (reference_is_foreign(&reference, named->inbox)) {
            named->foreign++;
        } else {
            if (named->visit && !named->visit(named->data, line, &reference, error))
                return false;
            g_array_append_val(batch->references, reference);
            g_array_append_val(seqs, reference.seq);
        }
        batch->bytes += line.length;
        if ((batch->references->len >= BATCH_COUNT || batch->bytes >= BATCH_BYTES) &&
            !check_batch(named, batch, error))
            return false;
    }
    return cause ? error_pass(error, &cause) : check_batch(named, batch, error);
}

GArray *named_read(struct named *named, GError **error)
{
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) references = g_array_new(false, false, sizeof(struct reference));
    g_autoptr(GStringChunk) arena = g_string_chunk_new(64 * KIB);

    if (!read_all(named, &(struct unchecked_lines){references, arena, 0}, seqs, error))
        return NULL;
    seqs_sort(seqs);
    return g_steal_pointer(&seqs);
}
