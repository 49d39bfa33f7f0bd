/* A set of seqs, which are above 0. Seqs that lie close together take a few bits each. No I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Begin with all members zero. */
struct seq_set {
    GTree *blocks;
    int64_t size;
};

void seq_set_add(struct seq_set *set, int64_t seq);
void seq_set_remove(struct seq_set *set, int64_t seq);
bool seq_set_has(const struct seq_set *set, int64_t seq);

/* The lowest member above `after`, or 0. */
int64_t seq_set_next(const struct seq_set *set, int64_t after);

/* The `most` lowest members above `after`, as int64_t. */
GArray *seq_set_page(const struct seq_set *set, int64_t after, guint most);

void seq_set_clear(struct seq_set *set);
