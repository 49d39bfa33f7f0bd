/* An inbox in memory, with the rules of share/sql for leasing and for a worker's death. */
#pragma once

#include "store/settle.h"

#define LEASED_BY_NOBODY (-1)

struct made_up_message {
    int64_t seq;
    int64_t work_us; /* how long a handler takes */
    int32_t priority;
    int32_t attempt;
    int32_t crashes;
    int64_t cohort; /* of a crash's suspects; 0 for one that must run alone */
    int worker;

    int starts;
    int64_t started_ms;
};

struct made_up_store {
    bool isolates_all_suspects; /* the fault: after two deaths, each eighth needs an idle worker */
    GPtrArray *messages;        /* by seq, from 1 */
    GQueue ready;
    enum run_state state;
    int64_t done;
    int64_t leases;
};

static struct made_up_message *made_up_message(const struct made_up_store *store, int64_t seq)
{
    return store->messages->pdata[seq - 1];
}

static struct made_up_message *made_up_put(struct made_up_store *store, int64_t work_us,
                                           int32_t priority)
{
    struct made_up_message *message = g_new(struct made_up_message, 1);

    *message = (struct made_up_message){store->messages->len + 1, work_us, priority,
                                        .worker = LEASED_BY_NOBODY};
    g_ptr_array_add(store->messages, message);
    g_queue_push_nth(&store->ready, message, priority > 0 ? 0 : -1);
    return message;
}

static int64_t made_up_count_leased(const struct made_up_store *store, int worker)
{
    int64_t count = 0;

    for (guint i = 0; i < store->messages->len; i++)
        count += ((struct made_up_message *)store->messages->pdata[i])->worker == worker;
    return count;
}

static bool needs_idle_worker(const struct made_up_store *store,
                              const struct made_up_message *message)
{
    return message->crashes >= 2 && (store->isolates_all_suspects || !message->cohort);
}

/* The cohort of suspects that a worker has, or 0. */
static int64_t cohort_of(const struct made_up_store *store, int worker)
{
    for (guint i = 0; i < store->messages->len; i++) {
        const struct made_up_message *message = store->messages->pdata[i];

        if (message->worker == worker && message->crashes >= 2)
            return message->cohort;
    }
    return 0;
}

static bool may_take(const struct made_up_store *store, int worker, bool is_idle,
                     const struct made_up_message *message, struct lease *lease)
{
    int64_t cohort = message->crashes >= 2 ? cohort_of(store, worker) : 0;

    if (lease->solo)
        return cohort && cohort == message->cohort;
    if (!needs_idle_worker(store, message))
        return !cohort || cohort == message->cohort;
    lease->solo = is_idle && lease->count == 0;
    lease->passed_suspect |= !lease->solo;
    return lease->solo;
}

static struct lease *made_up_take(struct made_up_store *store, int worker,
                                  const struct lease_request *request)
{
    struct lease *lease = g_new(struct lease, 1);
    GList *link = store->state == RUN_PAUSED ? NULL : store->ready.head;

    *lease =
        (struct lease){.messages = g_new(struct leased, request->count), .state = store->state};
    while (link && (int64_t)lease->count < request->count) {
        struct made_up_message *message = link->data;
        GList *next = link->next;

        if (may_take(store, worker, request->idle, message, lease)) {
            message->worker = worker;
            lease->messages[lease->count++] =
                (struct leased){.message = {.seq = message->seq,
                                            .priority = message->priority,
                                            .attempt = ++message->attempt}};
            g_queue_delete_link(&store->ready, link);
        }
        link = next;
    }
    lease->wait_ms = link ? 0 : -1;
    store->leases++;
    return lease;
}

static void made_up_give_back(struct made_up_store *store, struct made_up_message *message)
{
    GList *place = store->ready.head;

    while (place && ((struct made_up_message *)place->data)->priority > message->priority)
        place = place->next;
    message->worker = LEASED_BY_NOBODY;
    g_queue_insert_before(&store->ready, place, message);
}

static void made_up_record(struct made_up_store *store, const struct outcome *outcome)
{
    struct made_up_message *message = made_up_message(store, outcome->seq);

    g_assert_cmpint(message->worker, !=, LEASED_BY_NOBODY);
    if (outcome->step == OUTCOME_DONE) {
        message->worker = LEASED_BY_NOBODY;
        store->done++;
        return;
    }
    g_assert_cmpint(outcome->step, ==, OUTCOME_RELEASE);
    message->attempt = outcome->attempt;
    made_up_give_back(store, message);
}

/* The worker has died. From its second death on, a message is a suspect in a smaller cohort. */
static void made_up_reap(struct made_up_store *store, int worker)
{
    int64_t held = made_up_count_leased(store, worker);
    int64_t part = MAX(held / (store->isolates_all_suspects ? 8 : 2), 1);
    int64_t cohort = 0;

    for (int64_t seq = store->messages->len, nth = 0; seq > 0; seq--) {
        struct made_up_message *message = made_up_message(store, seq);

        if (message->worker != worker)
            continue;
        if (nth++ % part == 0)
            cohort = seq;
        message->crashes++;
        message->cohort = part == 1 && message->crashes >= 3 ? 0 : cohort;
        made_up_give_back(store, message);
    }
}
