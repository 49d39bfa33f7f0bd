/* Envelopes from stdin, kept in batches until they are matched with their dead letters. */
#pragma once

#include "select/command.h"

struct edit {
    struct reference reference;
    struct span line;
    struct message message;
};

typedef struct edits {
    GStringChunk *arena; /* their text */

    /* Private. */
    GHashTable *by_seq;
    GArray *seqs;
    size_t bytes;
} edits_t;

struct edits *edits_new(void);
void edits_free(struct edits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(edits_t, edits_free)

/* Keep a line, in the place of any with its seq. `unknown` and errors are envelope_parse()'s. */
bool edits_add(struct edits *edits, struct span line, const struct reference *reference,
               GPtrArray *unknown, GError **error);

bool edits_are_full(const struct edits *edits);

/* A walk, with payloads, of the selected dead letters that the batch has edits for. */
struct walk edits_walk(struct edits *edits, const struct selection *selection);

/* The edit of a letter that the walk gave. */
const struct edit *edits_find(const struct edits *edits, const struct listing *letter);

/* Begin the next batch. */
void edits_drop(struct edits *edits);
