#include "wait/seq_set.h"

#define WORD_BITS 64
#define BLOCK_WORDS 8
#define BLOCK_SEQS (BLOCK_WORDS * WORD_BITS)

/* A bitmap of BLOCK_SEQS seqs. A block is its own key in the tree, and is removed when empty. */
struct seq_block {
    int64_t first;
    uint64_t words[BLOCK_WORDS];
    int size;
};

static int compare_blocks(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    int64_t difference =
        ((const struct seq_block *)a)->first - ((const struct seq_block *)b)->first;

    return (difference > 0) - (difference < 0);
}

static struct seq_block empty_block(int64_t seq)
{
    return (struct seq_block){.first = seq - seq % BLOCK_SEQS};
}

static struct seq_block *find_block(const struct seq_set *set, int64_t seq)
{
    struct seq_block key = empty_block(seq);

    return set->blocks ? g_tree_lookup(set->blocks, &key) : NULL;
}

static bool block_has(const struct seq_block *block, int64_t seq)
{
    return block && block->words[seq % BLOCK_SEQS / WORD_BITS] >> seq % WORD_BITS & 1;
}

static void flip(struct seq_set *set, struct seq_block *block, int64_t seq, int growth)
{
    block->words[seq % BLOCK_SEQS / WORD_BITS] ^= (uint64_t)1 << seq % WORD_BITS;
    block->size += growth;
    set->size += growth;
}

void seq_set_add(struct seq_set *set, int64_t seq)
{
    struct seq_block *block = find_block(set, seq);

    if (block_has(block, seq))
        return;
    if (!set->blocks)
        set->blocks = g_tree_new_full(compare_blocks, NULL, g_free, NULL);
    if (!block) {
        block = g_new(struct seq_block, 1);
        *block = empty_block(seq);
        g_tree_insert(set->blocks, block, block);
    }
    flip(set, block, seq, 1);
}

void seq_set_remove(struct seq_set *set, int64_t seq)
{
    struct seq_block *block = find_block(set, seq);

    if (!block_has(block, seq))
        return;
    flip(set, block, seq, -1);
    if (!block->size)
        g_tree_remove(set->blocks, block);
}

bool seq_set_has(const struct seq_set *set, int64_t seq)
{
    return block_has(find_block(set, seq), seq);
}

GArray *seq_set_page(const struct seq_set *set, int64_t after, guint most)
{
    GArray *seqs = g_array_new(false, false, sizeof(int64_t));
    struct seq_block key = empty_block(after);
    GTreeNode *node = set->blocks ? g_tree_lower_bound(set->blocks, &key) : NULL;

    for (; node && seqs->len < most; node = g_tree_node_next(node)) {
        const struct seq_block *block = g_tree_node_value(node);

        for (int i = 0; i < BLOCK_SEQS && seqs->len < most; i++) {
            int64_t seq = block->first + i;

            if (seq > after && block_has(block, seq))
                g_array_append_val(seqs, seq);
        }
    }
    return seqs;
}

int64_t seq_set_next(const struct seq_set *set, int64_t after)
{
    g_autoptr(GArray) seqs = seq_set_page(set, after, 1);

    return seqs->len ? g_array_index(seqs, int64_t, 0) : 0;
}

void seq_set_clear(struct seq_set *set)
{
    g_clear_pointer(&set->blocks, g_tree_unref);
    set->size = 0;
}
