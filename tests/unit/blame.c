/* Outcomes, and the isolating of a failure, with a made-up handler that some messages poison. */
#include "process/policy/blame.h"
#include "process/work/backlog.h"
#include "process/work/stock.h"

#define SEED 20261229
#define ROUNDS 200
#define MOST_MESSAGES 300

struct bench {
    struct process_options options;
    struct turn turn;
    struct stock stock;
    struct backlog backlog;
    struct judge judge;
    struct blame blame;

    bool is_poison[MOST_MESSAGES + 1]; /* by seq */
    struct outcome last[MOST_MESSAGES + 1];
    int runs;
};

static struct bench *bench_new(int count, GRand *rand)
{
    struct bench *bench = g_new0(struct bench, 1);
    struct lease *lease = g_new(struct lease, 1);
    GQueue items = G_QUEUE_INIT;

    bench->options = process_defaults;
    bench->options.batch.size = count;
    bench->turn = (struct turn){.now_ms = 1, .may_start = true};
    bench->judge = (struct judge){&bench->options, &bench->turn, .rand = rand};
    blame_init(&bench->blame, &bench->judge);
    backlog_init(&bench->backlog, &bench->options);
    *lease = (struct lease){.messages = g_new(struct leased, count), .count = (size_t)count};
    for (int i = 0; i < count; i++)
        lease->messages[i] = (struct leased){.message = {.seq = i + 1, .attempt = 1}};
    items_from_lease(lease, 1, 1, &items);
    stock_add(&bench->stock, &items);
    backlog_add(&bench->backlog, &items);
    return bench;
}

static void bench_free(struct bench *bench)
{
    g_assert_cmpint(bench->stock.held, ==, 0);
    g_assert_cmpint(bench->stock.unfinished, ==, 0);
    backlog_clear(&bench->backlog);
    blame_clear(&bench->blame);
    g_free(bench);
}

static void run_group(struct bench *bench, struct group *group)
{
    GPtrArray *items = group->items;
    bool fails = false;

    bench->runs++;
    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];

        item->started_us = 1;
        fails |= bench->is_poison[item->outcome.seq];
    }
    for (guint i = 0; !fails && i < items->len; i++)
        judge_done(&bench->judge, items->pdata[i]);
    if (fails && items->len == 1)
        judge_failed(&bench->judge, items->pdata[0], "attempts", "poison");
    if (fails && items->len > 1)
        blame_suspects(&bench->blame, items, group->trial);
    else
        blame_report(&bench->blame, group->trial, fails);
    group_free(group);
}

static void run_all(struct bench *bench)
{
    GQueue reruns = G_QUEUE_INIT;
    struct group *group;
    struct item *item;

    while ((group = backlog_take_group(&bench->backlog, G_MAXINT, 1, true))) {
        run_group(bench, group);
        while ((item = item_pop(&bench->judge.decided))) {
            bench->last[item->outcome.seq] = item->outcome;
            stock_decide(&bench->stock, item);
            if (stock_settle(&bench->stock, item, &reruns))
                item_free(item);
        }
        while ((group = g_queue_pop_head(&reruns)))
            backlog_add_rerun(&bench->backlog, group);
    }
}

static void test_only_the_poison_fails(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        int count = g_rand_int_range(rand, 1, MOST_MESSAGES + 1);
        int poison = g_rand_int_range(rand, 1, count + 1);
        struct bench *bench = bench_new(count, rand);

        bench->is_poison[poison] = true;
        run_all(bench);
        for (int seq = 1; seq <= count; seq++) {
            g_assert_cmpint(bench->last[seq].step, ==,
                            seq == poison ? OUTCOME_RETRY : OUTCOME_DONE);
            g_assert_cmpint(bench->last[seq].failures, ==, seq == poison);
        }
        g_assert_cmpint(bench->runs, <=, 1 + 2 * g_bit_storage((gulong)count));
        bench_free(bench);
    }
}

static void test_an_outage_counts_against_nobody(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        int count = g_rand_int_range(rand, 4, MOST_MESSAGES + 1);
        struct bench *bench = bench_new(count, rand);

        memset(bench->is_poison, true, sizeof bench->is_poison);
        run_all(bench);
        for (int seq = 1; seq <= count; seq++) {
            g_assert_cmpint(bench->last[seq].step, ==, OUTCOME_RETRY);
            g_assert_cmpint(bench->last[seq].failures, ==, 0);
            g_assert_cmpint(bench->last[seq].delay_ms, >, 0);
        }
        g_assert_cmpint(bench->runs, ==, 3);
        bench_free(bench);
    }
}

static void test_retries_at_once_come_before_a_failure_counts(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int may_start = 0; may_start < 2; may_start++) {
        struct bench *bench = bench_new(1, rand);

        bench->options.retry.immediate_retries = 3;
        bench->options.retry.max_attempts = 1;
        bench->turn.may_start = may_start;
        bench->is_poison[1] = true;
        run_all(bench);
        g_assert_cmpint(bench->runs, ==, may_start ? 4 : 1);
        g_assert_cmpint(bench->last[1].attempt, ==, bench->runs);
        g_assert_cmpint(bench->last[1].step, ==, OUTCOME_DEAD);
        bench_free(bench);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/blame/only-the-poison-fails", test_only_the_poison_fails);
    g_test_add_func("/blame/an-outage-failures-nobody", test_an_outage_counts_against_nobody);
    g_test_add_func("/blame/retries-at-once-come-before-a-failure-counts",
                    test_retries_at_once_come_before_a_failure_counts);
    return g_test_run();
}
