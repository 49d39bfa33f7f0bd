/* The set of seqs, against an array of flags. */
#include "wait/seq_set.h"

#define SEED 20261231
#define SPAN 3000
#define STEPS 20000

static void check_page(const struct seq_set *set, const bool *flags, int64_t base, GRand *rand)
{
    int after = g_rand_int_range(rand, 0, SPAN);
    guint most = (guint)g_rand_int_range(rand, 1, 700);
    g_autoptr(GArray) page = seq_set_page(set, base + after, most);
    guint found = 0;

    for (int i = after + 1; i < SPAN && found < most; i++) {
        if (!flags[i])
            continue;
        g_assert_cmpuint(found, <, page->len);
        g_assert_cmpint(g_array_index(page, int64_t, found++), ==, base + i);
    }
    g_assert_cmpuint(page->len, ==, found);
    g_assert_cmpint(seq_set_next(set, base + after), ==,
                    found ? g_array_index(page, int64_t, 0) : 0);
}

static void check_from(int64_t base)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
    struct seq_set set = {0};
    bool flags[SPAN] = {0};
    int64_t size = 0;

    for (int step = 0; step < STEPS; step++) {
        int at = g_rand_int_range(rand, 1, SPAN);
        bool adds = g_rand_int_range(rand, 0, STEPS / 2) > step;

        g_assert_cmpint(seq_set_has(&set, base + at), ==, flags[at]);
        (adds ? seq_set_add : seq_set_remove)(&set, base + at);
        size += adds - flags[at];
        flags[at] = adds;
        g_assert_cmpint(set.size, ==, size);
        if (step % 10 == 0)
            check_page(&set, flags, base, rand);
    }
    seq_set_clear(&set);
    g_assert_cmpint(seq_set_next(&set, 0), ==, 0);
}

static void test_agrees_with_flags(void)
{
    check_from(0);
    check_from(G_MAXINT64 - SPAN);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/seq_set/agrees_with_flags", test_agrees_with_flags);
    return g_test_run();
}
