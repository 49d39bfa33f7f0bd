/* The worker's policies in made-up worlds. Each fault is shown first, with its remedy turned off.
 */
#include "made-up-worker.h"

#define SEED 20261229
#define QUICK_US 20
#define SLOW_US (60 * G_USEC_PER_SEC)

static void put(struct world *world, int count, int64_t work_us)
{
    while (count-- > 0)
        made_up_put(&world->store, work_us, 0);
    world_wake(world);
}

static int64_t count_done_in_12s(int64_t round_trip_ms, bool is_faulty)
{
    struct world *world = world_new(SEED);
    int64_t done;

    world->options.stream = true;
    world->round_trip_ms = round_trip_ms;
    world->ignores_round_trip = is_faulty;
    put(world, 50000, QUICK_US);
    world_add_worker(world);
    world_run(world, 12000);
    done = world->store.done;
    g_test_message("%d ms, faulty %d: %d done", (int)round_trip_ms, is_faulty, (int)done);
    world_free(world);
    return done;
}

static void test_far_database(void)
{
    g_assert_cmpint(count_done_in_12s(1, true), ==, 50000);
    g_assert_cmpint(count_done_in_12s(40, true), <, 5000);
    g_assert_cmpint(count_done_in_12s(40, false), ==, 50000);
    g_assert_cmpint(count_done_in_12s(120, true), <, 5000);
    g_assert_cmpint(count_done_in_12s(120, false), >=, 25000);
}

/* One worker has run quick messages, and has just begun the first of 3,000 slow ones. */
static struct world *collapse(bool is_stream, int64_t round_trip_ms, bool is_faulty)
{
    struct world *world = world_new(SEED);
    int quick = is_stream ? 50000 : 2000;

    world->options.stream = is_stream;
    world->round_trip_ms = round_trip_ms;
    world->never_gives_back = is_faulty;
    put(world, quick, is_stream ? QUICK_US : 2000);
    put(world, 3000, SLOW_US);
    world_add_worker(world);
    for (int ms = 0; !made_up_message(&world->store, quick + 1)->starts; ms++) {
        g_assert_cmpint(ms, <, 60000);
        world_run(world, 1);
    }
    return world;
}

static void assert_only_those_leased_spent_an_attempt(const struct world *world)
{
    for (const GList *link = world->store.ready.head; link; link = link->next) {
        const struct made_up_message *message = link->data;

        g_assert_cmpint(message->attempt, ==, 0);
        g_assert_cmpint(message->starts, ==, 0);
    }
}

static void test_hoard(void)
{
    for (int round = 0; round < 4; round++) {
        bool is_stream = round % 2;
        int64_t round_trip_ms = round < 2 ? 1 : 120;
        struct world *faulty = collapse(is_stream, round_trip_ms, true);
        struct world *world = collapse(is_stream, round_trip_ms, false);

        world_add_worker(faulty);
        world_run(faulty, 3000);
        g_assert_cmpint(made_up_count_leased(&faulty->store, 0), >=, is_stream ? 3000 : 21);
        if (is_stream)
            g_assert_cmpint(made_up_count_leased(&faulty->store, 1), ==, 0);

        world_add_worker(world);
        world_run(world, 3000);
        /* A silent stream is offered another message now and then. */
        g_assert_cmpint(made_up_count_leased(&world->store, 0), <=, 1 + is_stream);
        g_assert_cmpint(made_up_count_leased(&world->store, 1), >=, 1);
        assert_only_those_leased_spent_an_attempt(world);
        world_free(faulty);
        world_free(world);
    }
}

static bool urgent_is_next(bool is_stream, bool is_faulty)
{
    struct world *world = collapse(is_stream, 1, is_faulty);
    const struct made_up_message *urgent;
    bool has_started;

    world_run(world, 3000);
    urgent = made_up_put(&world->store, QUICK_US, 1);
    world_wake(world);
    world_run(world, SLOW_US / 1000 - 3000 + 100);
    has_started = urgent->starts;
    world_free(world);
    return has_started;
}

static int64_t count_leased_after_pause(bool is_faulty)
{
    struct world *world = collapse(true, 1, is_faulty);
    int64_t leased;

    world_pause(world);
    world_run(world, 50);
    leased = made_up_count_leased(&world->store, 0);
    world_free(world);
    return leased;
}

static void test_urgent_message_and_pause(void)
{
    for (int is_stream = 0; is_stream < 2; is_stream++) {
        g_assert_false(urgent_is_next(is_stream, true));
        g_assert_true(urgent_is_next(is_stream, false));
    }
    g_assert_cmpint(count_leased_after_pause(true), >, 100);
    g_assert_cmpint(count_leased_after_pause(false), ==, 1);
}

static struct world *run_stream(int64_t work_us, bool works_in_bulk, int rounds)
{
    struct world *world = world_new(SEED);

    world->options.stream = true;
    world->read_ahead = 10000;
    world->works_in_bulk = works_in_bulk;
    put(world, 5000, work_us);
    world_add_worker(world);
    world_run(world, rounds * work_us / 1000);
    return world;
}

/* Both read all that they find. One takes as long for many as for one, and the other does not. */
static void test_streams_that_read_ahead(void)
{
    for (int64_t work_us = 60000; work_us < 10 * G_USEC_PER_SEC; work_us *= 3) {
        struct world *bulk = run_stream(work_us, true, 30);
        struct world *serial = run_stream(work_us, false, 30);

        g_test_message("%d us: %d done in bulk, %d read", (int)work_us, (int)bulk->store.done,
                       serial->workers[0]->slots[0].read.length);
        g_assert_cmpint(bulk->store.done, >, work_us < 500000 ? 90 : 35);
        g_assert_cmpint(serial->store.done, >=, 28);
        g_assert_cmpint(serial->workers[0]->slots[0].read.length, <=, work_us < 500000 ? 4 : 1);
        world_free(bulk);
        world_free(serial);
    }
}

static int64_t count_done_after_deaths(int deaths, bool is_faulty)
{
    struct world *world = world_new(SEED);
    int64_t done;

    world->options.jobs = 16;
    world->store.isolates_all_suspects = is_faulty;
    put(world, 200, 4 * G_USEC_PER_SEC);
    while (deaths-- > 0) {
        struct made_up_worker *worker = world_add_worker(world);

        world_run(world, 1000);
        world_kill(world, worker);
    }
    world_add_worker(world);
    world_run(world, 33000);
    done = world->store.done;
    world_free(world);
    return done;
}

static void test_suspects_use_the_slots(void)
{
    g_assert_cmpint(count_done_after_deaths(0, false), ==, 128);
    g_assert_cmpint(count_done_after_deaths(2, true), ==, 16);
    g_assert_cmpint(count_done_after_deaths(2, false), >=, 128 * 7 / 10);
    g_assert_cmpint(count_done_after_deaths(3, false), >=, 128 * 7 / 10);
}

static void test_idle_workers(void)
{
    for (int64_t round_trip_ms = 1; round_trip_ms <= 64; round_trip_ms *= 8) {
        struct world *world = world_new(SEED);
        int64_t before;

        world->round_trip_ms = round_trip_ms;
        while (world->count < 50)
            world_add_worker(world);
        world_run(world, 3000);
        before = world->store.leases;
        for (int i = 0; i < 20; i++) {
            const struct made_up_message *message = made_up_put(&world->store, 2000, 0);
            int64_t put_ms = world->now_ms;

            world_wake(world);
            world_run(world, g_rand_int_range(world->rand, 600, 1200));
            g_assert_cmpint(message->starts, ==, 1);
            g_assert_cmpint(message->started_ms - put_ms, <=, 4 * round_trip_ms + 2);
        }
        g_test_message("%d ms: %d leases", (int)round_trip_ms, (int)(world->store.leases - before));
        g_assert_cmpint(world->store.leases - before, <=, 20 * 5);
        world_free(world);
    }
}

/* With no poll to fall back on, every message runs once, and as its first attempt. */
static void test_random_worlds(void)
{
    for (guint32 seed = SEED; seed < SEED + 40; seed++) {
        struct world *world = world_new(seed);
        GRand *rand = world->rand;

        world->options.stream = g_rand_boolean(rand);
        world->options.jobs = g_rand_int_range(rand, 1, 5);
        world->options.poll_ms = G_MAXINT;
        world->round_trip_ms = 1 << g_rand_int_range(rand, 0, 8);
        world->read_ahead = 1 << g_rand_int_range(rand, 0, 8);
        for (int workers = g_rand_int_range(rand, 1, 5); workers > 0; workers--)
            world_add_worker(world);
        for (int burst = 0; burst < 8; burst++) {
            bool is_slow = g_rand_int_range(rand, 0, 3) == 0;

            put(world, g_rand_int_range(rand, 1, is_slow ? 4 : 600),
                g_rand_int_range(rand, 1, is_slow ? 2 * G_USEC_PER_SEC : 1000));
            world_run(world, g_rand_int_range(rand, 0, 500));
        }
        for (int seconds = 0; world->store.done < world->store.messages->len; seconds++) {
            g_assert_cmpint(seconds, <, 120);
            world_run(world, 1000);
        }
        for (int64_t seq = 1; seq <= world->store.done; seq++) {
            g_assert_cmpint(made_up_message(&world->store, seq)->starts, ==, 1);
            g_assert_cmpint(made_up_message(&world->store, seq)->attempt, ==, 1);
        }
        world_free(world);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/simulation/a-far-database-does-not-slow-a-stream", test_far_database);
    g_test_add_func("/simulation/what-has-not-begun-is-given-back", test_hoard);
    g_test_add_func("/simulation/urgent-message-and-pause", test_urgent_message_and_pause);
    g_test_add_func("/simulation/streams-that-read-ahead", test_streams_that_read_ahead);
    g_test_add_func("/simulation/suspects-use-the-slots", test_suspects_use_the_slots);
    g_test_add_func("/simulation/idle-workers-take-turns", test_idle_workers);
    g_test_add_func("/simulation/random-worlds-run-each-message-once", test_random_worlds);
    return g_test_run();
}
