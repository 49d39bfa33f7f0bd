#include "message/retry.h"

#include "base/units.h"

#define SEED 20261226
#define ROUNDS 2000

static struct retry_policy random_policy(GRand *rand)
{
    struct retry_policy policy = {0};

    policy.max_attempts = g_rand_int_range(rand, 1, 20);
    policy.immediate_retries = g_rand_int_range(rand, 0, 4);
    policy.delay_ms = g_rand_int_range(rand, 0, 100000);
    policy.max_delay_ms = g_rand_boolean(rand) ? DURATION_MAX_MS : policy.delay_ms * 37;
    policy.backoff = g_rand_boolean(rand) ? BACKOFF_EXPONENTIAL : BACKOFF_FIXED;
    return policy;
}

static void test_delay_doubles_to_its_bound(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        struct retry_policy policy = random_policy(rand);
        int64_t expected = policy.delay_ms;

        policy.no_jitter = true;
        for (int failures = 1; failures < 100; failures++) {
            g_assert_cmpint(retry_delay_ms(&policy, failures, g_rand_double(rand)), ==, expected);
            if (policy.backoff == BACKOFF_EXPONENTIAL)
                expected = MIN(expected * 2, policy.max_delay_ms);
        }
        g_assert_cmpint(retry_delay_ms(&policy, G_MAXINT64, 0), ==, expected);
    }
}

static void test_jitter_is_a_fifth(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        struct retry_policy policy = random_policy(rand);
        int failures = g_rand_int_range(rand, 1, 50);
        int64_t least = retry_delay_ms(&policy, failures, 0);
        int64_t some = retry_delay_ms(&policy, failures, g_rand_double(rand));
        int64_t most = retry_delay_ms(&policy, failures, 1 - DBL_EPSILON);
        int64_t plain;

        policy.no_jitter = true;
        plain = retry_delay_ms(&policy, failures, 0);
        g_assert_cmpint(ABS(least - plain * 4 / 5), <=, 1);
        g_assert_cmpint(ABS(most - MIN(plain * 6 / 5, policy.max_delay_ms)), <=, 1);
        g_assert_true(least <= some && some <= most && most <= policy.max_delay_ms);
    }
}

static int longest_run_of_draws(int failures, int per_second)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);
    struct retry_draws draws = {0};
    double last = -1;
    int longest = 0;
    int run = 0;

    for (int64_t i = 0; i < failures; i++) {
        double chance = retry_draw(&draws, rand, i * 1000 / per_second);

        run = chance == last ? run + 1 : 1;
        longest = MAX(longest, run);
        last = chance;
    }
    return longest;
}

static void test_only_a_flood_shares_draws(void)
{
    g_assert_cmpint(longest_run_of_draws(60, 100000), ==, 1);
    g_assert_cmpint(longest_run_of_draws(10000, 60), ==, 1);
    g_assert_cmpint(longest_run_of_draws(1000, 100000), <=, 1000 / 32);
    g_assert_cmpint(longest_run_of_draws(100000, 100000), ==, RETRY_MAX_SHARING);
}

static void test_failures_come_to_an_end(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        struct retry_policy policy = random_policy(rand);
        bool waits = g_rand_boolean(rand);
        int64_t runs_per_failure = waits ? 1 : policy.immediate_retries + 1;
        int64_t failures = 0;
        int64_t immediate = 0;
        int64_t runs = 1;
        enum retry_step step;

        while ((step = retry_decide(&policy, failures, immediate, waits)) != RETRY_NEVER) {
            failures += step == RETRY_LATER;
            immediate = step == RETRY_AT_ONCE ? immediate + 1 : 0;
            g_assert_cmpint(++runs, <, 1000);
        }
        g_assert_cmpint(runs, ==, policy.max_attempts * runs_per_failure);
        /* Another worker, with a greater budget, may have let it fail more often than this one. */
        g_assert_cmpint(retry_decide(&policy, failures + 5, 0, true), ==, RETRY_NEVER);
    }
}

/* Split `count` suspects once, and follow the part that holds the one at `*guilty`. */
static size_t follow(size_t count, bool oldest_apart, size_t *guilty, size_t *runs)
{
    size_t sizes[RETRY_MAX_PARTS];
    size_t parts = retry_split(count, oldest_apart, sizes);
    size_t total = 0;
    size_t part = 0;

    for (size_t i = 0; i < parts; i++) {
        g_assert_true(sizes[i] >= 1 && sizes[i] <= (count + 1) / 2);
        total += sizes[i];
    }
    g_assert_cmpuint(total, ==, count);
    g_assert_true(!oldest_apart || sizes[0] == 1);
    while (*guilty >= sizes[part])
        *guilty -= sizes[part++];
    *runs += parts;
    return sizes[part];
}

static void test_splitting_finds_the_guilty(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        int suspects = g_rand_int_range(rand, 1, round % 2 ? 10 : 100000);
        size_t guilty = g_rand_int_range(rand, 0, suspects);
        bool oldest_apart = g_rand_boolean(rand);
        size_t count = suspects;
        size_t runs = 0;

        do
            count = follow(count, oldest_apart, &guilty, &runs);
        while (count > 1);
        g_assert_cmpuint(runs, <=, (size_t)(2 + oldest_apart) * g_bit_storage(suspects));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/retry/the-delay-doubles-up-to-its-bound", test_delay_doubles_to_its_bound);
    g_test_add_func("/retry/jitter-is-a-fifth-either-way", test_jitter_is_a_fifth);
    g_test_add_func("/retry/only-a-flood-shares-draws", test_only_a_flood_shares_draws);
    g_test_add_func("/retry/failures-come-to-an-end", test_failures_come_to_an_end);
    g_test_add_func("/retry/splitting-finds-the-guilty-quickly", test_splitting_finds_the_guilty);
    return g_test_run();
}
