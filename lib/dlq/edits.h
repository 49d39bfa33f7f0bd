/* Envelopes from stdin, kept in batches until they are matched with their dead letters. */
#pragma once

#include "select/command.h"

struct edit {
    struct reference reference;
    struct span line;
    struct message message;
};

typedef struct edits {
    GStringChunk *arena; /* holds the edits' text */

    /* Private. */
    GHashTable *by_seq;
    GArray *seqs;
    size_t bytes;
} edits_t;

struct edits *edits_new(void);
void edits_free(struct edits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(edits_t, edits_free)

/* Keep a line, replacing any with the same seq. `unknown` and errors are as in envelope_parse(). */
bool edits_add(struct edits *edits, struct span line, const struct reference *reference,
               GPtrArray *unknown, GError **error);

bool edits_are_full(const struct edits *edits);

/* A walk, with payloads, of the selected dead letters that the batch has edits for. */
struct walk edits_walk(struct edits *edits, const struct selection *selection);

/* Find the edit for a dead letter that edits_walk() returned. */
const struct edit *edits_find(const struct edits *edits, const struct listing *letter);

/* Discard the edits, to begin the next batch. */
void edits_drop(struct edits *edits);
