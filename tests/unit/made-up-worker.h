/*
 * Workers with the real policies and bookkeeping, and made-up handlers, clock and database. Time
 * moves a millisecond at a step. A worker takes a turn only for an event or when it asked for one,
 * so a policy that forgets to ask shows as a worker that sleeps.
 */
#pragma once

#include "made-up-store.h"
#include "process/policy/judge.h"
#include "process/policy/pipeline.h"
#include "process/policy/prefetch.h"

#define MOST_WORKERS 50
#define MOST_JOBS 16
#define GATHER_MS 10

/* A process for each message, or a stream that works in order. */
struct made_up_slot {
    GQueue unread;    /* in the pipe */
    GQueue read;      /* by the handler, which works on the first */
    GQueue answered;  /* since the worker's last turn */
    int64_t spent_us; /* on the first */
    struct pipeline pipeline;
};

struct made_up_worker {
    int number;
    bool is_alive;
    bool has_event;
    enum run_state state;
    struct turn turn;
    struct stock stock;
    struct backlog backlog;
    struct prefetch prefetch;
    struct judge judge;
    struct made_up_slot slots[MOST_JOBS];

    GQueue decided;
    int64_t due_ms;
    bool announces;

    /* The exchange that is under way, if `back_ms` is not 0. */
    GQueue sent;
    struct lease_request request;
    struct lease *lease;
    int64_t round_trip_ms;
    int64_t there_ms;
    int64_t back_ms;
    struct look look;
};

struct world {
    struct process_options options;
    int64_t round_trip_ms;
    int64_t read_ahead; /* how many messages a stream's buffer holds */
    bool works_in_bulk; /* all of those take the time of one */

    /* The faults. */
    bool ignores_round_trip;
    bool never_gives_back;

    GRand *rand;
    int64_t now_ms;
    struct made_up_store store;
    struct made_up_worker *workers[MOST_WORKERS];
    int count;
};

static struct world *world_new(guint32 seed)
{
    struct world *world = g_new(struct world, 1);

    *world = (struct world){.options = process_defaults,
                            .round_trip_ms = 1,
                            .read_ahead = 1,
                            .rand = g_rand_new_with_seed(seed),
                            .now_ms = 1000000,
                            .store = {.messages = g_ptr_array_new_with_free_func(g_free)}};
    return world;
}

static void line_up(struct world *world)
{
    int64_t alive = 0;

    for (int i = 0; i < world->count; i++)
        alive += world->workers[i]->is_alive;
    for (int i = 0, ahead = 0; i < world->count; ahead += world->workers[i++]->is_alive)
        polling_set_place(&world->workers[i]->prefetch.polling, (struct place){ahead, alive - 1});
}

static struct made_up_worker *world_add_worker(struct world *world)
{
    struct made_up_worker *worker = g_new0(struct made_up_worker, 1);

    worker->number = world->count;
    worker->is_alive = worker->has_event = true;
    backlog_init(&worker->backlog, &world->options);
    prefetch_init(&worker->prefetch, &worker->stock, &worker->backlog, &worker->turn);
    worker->judge = (struct judge){&world->options, &worker->turn, .rand = world->rand};
    for (int i = 0; i < MOST_JOBS; i++)
        worker->slots[i].pipeline.options = &world->options;
    world->workers[world->count++] = worker;
    line_up(world);
    return worker;
}

/* The NOTIFY that follows new messages, or those given back. */
static void world_wake(struct world *world)
{
    for (int i = 0; i < world->count; i++) {
        polling_wake(&world->workers[i]->prefetch.polling, world->now_ms);
        world->workers[i]->has_event = true;
    }
}

static void world_pause(struct world *world)
{
    world->store.state = RUN_PAUSED;
    for (int i = 0; i < world->count; i++) {
        world->workers[i]->state = RUN_PAUSED;
        world->workers[i]->has_event = true;
    }
}

static void free_items(GQueue *items)
{
    struct item *item;

    while ((item = item_pop(items)))
        item_free(item);
}

/* Its leases end at once, since nothing happens to them while they run out. */
static void world_kill(struct world *world, struct made_up_worker *worker)
{
    worker->is_alive = false;
    for (int i = 0; i < MOST_JOBS; i++) {
        free_items(&worker->slots[i].unread);
        free_items(&worker->slots[i].read);
        free_items(&worker->slots[i].answered);
    }
    free_items(&worker->backlog.singles);
    free_items(&worker->decided);
    free_items(&worker->sent);
    g_clear_pointer(&worker->lease, lease_free);
    made_up_reap(&world->store, worker->number);
    line_up(world);
}

static void world_free(struct world *world)
{
    for (int i = 0; i < world->count; i++) {
        if (world->workers[i]->is_alive)
            world_kill(world, world->workers[i]);
    }
    for (int i = 0; i < world->count; i++) {
        backlog_clear(&world->workers[i]->backlog);
        g_free(world->workers[i]);
    }
    g_queue_clear(&world->store.ready);
    g_ptr_array_unref(world->store.messages);
    g_rand_free(world->rand);
    g_free(world);
}

/* The first message is finished, and with it all that a stream handles in bulk. */
static void answer(const struct world *world, struct made_up_slot *slot)
{
    do
        item_push(&slot->answered, item_pop(&slot->read));
    while (world->works_in_bulk && slot->read.length);
}

/* One millisecond of a handler's work. True if it answered. */
static bool handle(struct world *world, struct made_up_slot *slot)
{
    for (int64_t left_us = 1000; left_us > 0;) {
        struct made_up_message *message;
        int64_t step_us;

        for (int64_t room = slot->read.length ? 0 : world->read_ahead;
             room > 0 && slot->unread.length; room--)
            item_push(&slot->read, item_pop(&slot->unread));
        if (!slot->read.length)
            break;
        message =
            made_up_message(&world->store, ((struct item *)slot->read.head->data)->outcome.seq);
        if (slot->spent_us == 0) {
            message->starts++;
            message->started_ms = world->now_ms;
        }
        step_us = MIN(left_us, message->work_us - slot->spent_us);
        left_us -= step_us;
        slot->spent_us += step_us;
        if (slot->spent_us == message->work_us) {
            answer(world, slot);
            slot->spent_us = 0;
        }
    }
    return slot->answered.length;
}

static int64_t load_of(const struct made_up_slot *slot)
{
    return slot->unread.length + slot->read.length;
}

static int64_t window_of(const struct world *world, struct made_up_slot *slot)
{
    if (!world->options.stream)
        return 1;
    return pipeline_window(&slot->pipeline, load_of(slot), !slot->unread.length, world->now_ms);
}

static void take_answers(struct world *world, struct made_up_worker *worker,
                         struct made_up_slot *slot)
{
    struct item *item = g_queue_peek_head(&slot->answered);
    const struct item *last = g_queue_peek_tail(&slot->answered);
    const struct item *next = g_queue_peek_head(slot->read.length ? &slot->read : &slot->unread);

    if (item) {
        struct replies replies = {slot->answered.length, world->now_ms * 1000 - item->started_us,
                                  .left_some = next && next->started_us == last->started_us};

        pipeline_note_replies(&slot->pipeline, &replies, world->now_ms);
    }
    while ((item = item_pop(&slot->answered)))
        judge_done(&worker->judge, item);
}

static void recall(struct world *world, struct made_up_worker *worker, struct made_up_slot *slot)
{
    const struct item *first = g_queue_peek_head(&slot->unread);
    GQueue recalled = G_QUEUE_INIT;

    if (!first || load_of(slot) < 2 || world->never_gives_back ||
        (worker->turn.may_start &&
         !turn_has_reached(&worker->turn, first->slotted_ms + PIPELINE_RECALL_MS)))
        return;
    while (slot->unread.length && load_of(slot) > 1) {
        item_move_last(&slot->unread, &recalled);
        ((struct item *)recalled.head->data)->started_us = 0;
    }
    pipeline_note_recall(&slot->pipeline, world->now_ms);
    backlog_put_back(&worker->backlog, &recalled);
}

static void feed(struct world *world, struct made_up_worker *worker, struct made_up_slot *slot,
                 int64_t share)
{
    int64_t most_unread = pipeline_most_unread(&slot->pipeline, world->now_ms);
    int64_t room = MIN(window_of(world, slot) - load_of(slot), share);
    struct item *item;

    if (most_unread)
        room = MIN(room, most_unread - slot->unread.length);
    for (; room > 0 && (item = backlog_take_single(&worker->backlog)); room--) {
        if (load_of(slot) == 0)
            pipeline_begin(&slot->pipeline, world->now_ms);
        item->slotted_ms = world->now_ms;
        item->started_us = world->now_ms * 1000;
        item_push(&slot->unread, item);
        worker->has_event = true;
    }
    if (world->options.stream && load_of(slot))
        turn_wake_at(&worker->turn, world->now_ms + PIPELINE_OFFER_MS);
}

static struct load measure(struct world *world, struct made_up_worker *worker)
{
    struct load load = {.rate_room = G_MAXINT64};

    for (int i = 0; i < world->options.jobs; i++) {
        int64_t items = load_of(&worker->slots[i]);
        int64_t window = window_of(world, &worker->slots[i]);

        load.slotted += items;
        load.flowing += MIN(items, window);
        load.spare += MAX(window - items, 0);
        load.has_free_slot |= items == 0;
    }
    return load;
}

static void collect(struct made_up_worker *worker)
{
    struct item *item;

    while ((item = item_pop(&worker->judge.decided))) {
        stock_decide(&worker->stock, item);
        prefetch_note_outcome(&worker->prefetch, item);
        if (!worker->decided.length)
            worker->due_ms = worker->turn.now_ms + GATHER_MS;
        item_push(&worker->decided, item);
    }
}

static void give_back(struct world *world, struct made_up_worker *worker)
{
    struct load load = measure(world, worker);
    int64_t count = worker->turn.may_start ? prefetch_surplus(&worker->prefetch, &load) : G_MAXINT;
    GQueue surplus = G_QUEUE_INIT;
    struct item *item;

    if (!world->never_gives_back || !worker->turn.may_start)
        backlog_take_last(&worker->backlog, count, &surplus);
    while ((item = item_pop(&surplus)))
        judge_release(&worker->judge, item);
}

/* An announcement, the outcomes and a lease take a round trip each, which varies by a tenth. */
static void begin_exchange(struct world *world, struct made_up_worker *worker)
{
    struct load load = measure(world, worker);
    bool leases = prefetch_request(&worker->prefetch, &load, worker->state, &worker->request);
    bool settles = worker->decided.length && (leases || !worker->stock.unfinished ||
                                              turn_has_reached(&worker->turn, worker->due_ms));
    int64_t trips = worker->announces + settles + leases;

    if (!leases)
        worker->request.count = 0;
    while (settles && worker->decided.length)
        item_push(&worker->sent, item_pop(&worker->decided));
    if (trips == 0)
        return;
    worker->round_trip_ms = world->round_trip_ms +
                            g_rand_int_range(world->rand, 0, (gint32)world->round_trip_ms / 10 + 1);
    worker->back_ms = world->now_ms + trips * worker->round_trip_ms;
    worker->there_ms = worker->back_ms - worker->round_trip_ms / 2;
}

static void serve_exchange(struct world *world, struct made_up_worker *worker)
{
    bool gave_back = false;

    worker->look.age_ms = worker->round_trip_ms;
    for (int i = 0; worker->announces && i < world->count; i++) {
        if (i != worker->number) {
            polling_hear(&world->workers[i]->prefetch.polling, &worker->look, world->now_ms);
            world->workers[i]->has_event = true;
        }
    }
    worker->announces = false;
    for (GList *link = worker->sent.tail; link; link = link->prev) {
        const struct outcome *outcome = &((struct item *)link->data)->outcome;

        made_up_record(&world->store, outcome);
        gave_back |= outcome->step == OUTCOME_RELEASE;
    }
    if (gave_back)
        world_wake(world);
    if (worker->request.count)
        worker->lease = made_up_take(&world->store, worker->number, &worker->request);
}

static void end_exchange(struct world *world, struct made_up_worker *worker)
{
    struct lease *lease = g_steal_pointer(&worker->lease);
    GQueue items = G_QUEUE_INIT;
    GQueue reruns = G_QUEUE_INIT;
    struct item *item;

    worker->back_ms = 0;
    while ((item = item_pop(&worker->sent))) {
        if (stock_settle(&worker->stock, item, &reruns))
            item_free(item);
    }
    g_assert_cmpuint(reruns.length, ==, 0);
    if (!lease)
        return;
    if (world->ignores_round_trip)
        worker->prefetch.asked_ms = world->now_ms;
    worker->announces = prefetch_receive(&worker->prefetch, lease,
                                         world->ignores_round_trip ? 0 : worker->round_trip_ms);
    worker->look = (struct look){.wait_ms = lease->wait_ms, .was_idle = worker->request.idle};
    items_from_lease(lease, world->now_ms, world->now_ms, &items);
    stock_add(&worker->stock, &items);
    backlog_add(&worker->backlog, &items);
}

static void take_turn(struct world *world, struct made_up_worker *worker)
{
    int64_t jobs = world->options.jobs;
    int64_t share;

    worker->has_event = false;
    worker->turn =
        (struct turn){world->now_ms, G_MAXINT64, .may_start = worker->state != RUN_PAUSED};
    if (worker->back_ms == world->now_ms)
        end_exchange(world, worker);
    for (int i = 0; i < jobs; i++) {
        take_answers(world, worker, &worker->slots[i]);
        recall(world, worker, &worker->slots[i]);
    }
    share = (worker->backlog.count + jobs - 1) / jobs;
    for (int i = 0; i < jobs && worker->turn.may_start; i++)
        feed(world, worker, &worker->slots[i], share);
    collect(worker);
    give_back(world, worker);
    collect(worker);
    if (!worker->back_ms)
        begin_exchange(world, worker);
}

static void world_run(struct world *world, int64_t ms)
{
    for (int64_t end_ms = world->now_ms + ms; world->now_ms < end_ms; world->now_ms++) {
        for (int i = 0; i < world->count; i++) {
            struct made_up_worker *worker = world->workers[i];

            if (!worker->is_alive)
                continue;
            for (int job = 0; job < world->options.jobs; job++)
                worker->has_event |= handle(world, &worker->slots[job]);
            if (worker->back_ms && worker->there_ms == world->now_ms)
                serve_exchange(world, worker);
            if (worker->has_event || worker->back_ms == world->now_ms ||
                worker->turn.wake_ms <= world->now_ms)
                take_turn(world, worker);
        }
    }
}
