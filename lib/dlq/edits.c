#include "dlq/edits.h"

#include "message/envelope.h"
#include "select/input.h"

#define BATCH_COUNT 500
#define BATCH_BYTES (4 * MIB)

struct edits *edits_new(void)
{
    struct edits *edits = g_new0(struct edits, 1);

    edits->by_seq = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    edits->arena = g_string_chunk_new(64 * KIB);
    edits->seqs = g_array_new(false, false, sizeof(int64_t));
    return edits;
}

void edits_free(struct edits *edits)
{
    g_hash_table_unref(edits->by_seq);
    g_string_chunk_free(edits->arena);
    g_array_unref(edits->seqs);
    g_free(edits);
}

bool edits_add(struct edits *edits, struct span line, const struct reference *reference,
               GPtrArray *unknown, GError **error)
{
    struct edit edit = {.reference = *reference};
    struct edit *kept;

    edits->bytes += line.length;
    if (!envelope_parse(line, edits->arena, &edit.message, unknown, error))
        return false;
    /* Point to the batch's own strings, since the caller's may not last as long. */
    edit.reference.inbox = reference->inbox ? edit.message.inbox : NULL;
    edit.reference.tenant = edit.message.tenant;
    edit.reference.id = edit.message.id;
    edit.line = span_keep(edits->arena, line);
    kept = g_memdup2(&edit, sizeof edit);
    g_hash_table_replace(edits->by_seq, &kept->reference.seq, kept);
    g_array_append_val(edits->seqs, reference->seq);
    return true;
}

bool edits_are_full(const struct edits *edits)
{
    return edits->seqs->len >= BATCH_COUNT || edits->bytes >= BATCH_BYTES;
}

struct walk edits_walk(struct edits *edits, const struct selection *selection)
{
    seqs_sort(edits->seqs);
    return (struct walk){
        .store = selection->store,
        .filter = &selection->filter,
        .inbox = selection->inbox,
        .seqs = edits->seqs,
        .payloads = true,
    };
}

const struct edit *edits_find(const struct edits *edits, const struct listing *letter)
{
    return g_hash_table_lookup(edits->by_seq, &letter->message.seq);
}

void edits_drop(struct edits *edits)
{
    g_hash_table_remove_all(edits->by_seq);
    g_string_chunk_clear(edits->arena);
    g_array_set_size(edits->seqs, 0);
    edits->bytes = 0;
}
