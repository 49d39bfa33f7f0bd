#include "process/policy/prefetch.h"

#include "base/units.h"

#define MOST_BYTES (8 * MIB)
#define MOST_BYTES_IN_BATCHES (64 * MIB)

/*
 * How far ahead to lease. An exchange is two round trips, and the leased messages must last for two
 * exchanges if the leases are to grow.
 */
#define AHEAD_MS 100
#define AHEAD_ROUND_TRIPS 4
#define LONGEST_ROUND_TRIP_MS 1000

/*
 * A surplus is given back when it has lasted for SURPLUS_MS. Batches of many kinds are costly to
 * gather again, so with those it must last for GATHERED_SURPLUS_MS, with no message finishing in
 * that time.
 */
#define SURPLUS_MS 300
#define GATHERED_SURPLUS_MS 2000

/* With room for only a few messages, a lease is not worth a round trip more often than this. */
#define TOP_UP_MS 20

void prefetch_init(struct prefetch *prefetch, const struct stock *stock,
                   const struct backlog *backlog, struct turn *turn)
{
    const struct process_options *options = backlog->options;

    *prefetch = (struct prefetch){options, stock, backlog, turn, .polling = {.options = options}};
}

void prefetch_note_outcome(struct prefetch *prefetch, const struct item *item)
{
    const struct outcome *outcome = &item->outcome;

    if (outcome->step == OUTCOME_RELEASE || outcome->step == OUTCOME_EXPIRED)
        prefetch->taken -= !item->started_us;
    if (outcome->step != OUTCOME_RELEASE && outcome->step != OUTCOME_AGAIN) {
        throughput_add(&prefetch->finished, 1);
        prefetch->finished_ms = prefetch->turn->now_ms;
    }
    /*
     * Look again if recording the outcome makes room under a limit, or makes a ticket (the store's
     * entry for waiting messages): for this message, the next of its key, or its sends.
     */
    if (outcome->step != OUTCOME_DONE || outcome->keyed || outcome->sends || prefetch->is_limited)
        polling_nudge(&prefetch->polling);
}

/* The shorter of the last two, since one may have waited for a lock or carried a large message. */
static int64_t usual_round_trip_ms(const struct prefetch *prefetch)
{
    return MIN(MIN(prefetch->round_trips_ms[0], prefetch->round_trips_ms[1]),
               LONGEST_ROUND_TRIP_MS);
}

static int64_t slots_size(const struct process_options *options)
{
    return MIN(options->jobs * MAX(options->batch.size, 1), G_MAXINT32);
}

static int64_t most_items(const struct process_options *options)
{
    return options->lease_size ? options->lease_size
                               : MAX(PREFETCH_MOST_ITEMS, 2 * slots_size(options));
}

/* How many messages the handlers' pace calls for, both in the slots and waiting for them. */
static int64_t target(struct prefetch *prefetch)
{
    int64_t ahead_ms = AHEAD_MS + AHEAD_ROUND_TRIPS * usual_round_trip_ms(prefetch);

    if (prefetch->options->lease_size)
        return prefetch->options->lease_size;
    return MIN(throughput_in(&prefetch->finished, ahead_ms, prefetch->turn->now_ms),
               most_items(prefetch->options));
}

/* How many more items should be waiting for a slot. Negative if too many are waiting. */
static int64_t shortfall(struct prefetch *prefetch, const struct load *load)
{
    int64_t waiting = prefetch->stock->unfinished - load->slotted;

    return MAX(load->spare, target(prefetch) - load->flowing) - waiting;
}

static int64_t room_for_items(struct prefetch *prefetch, const struct load *load)
{
    const struct process_options *options = prefetch->options;
    int64_t gathering = load->has_free_slot ? backlog_gathering(prefetch->backlog) : 0;
    int64_t room = shortfall(prefetch, load) + gathering;

    /*
     * Items in unfilled batches are no work for a slot yet. The more of them there are, the more
     * messages it takes to fill a batch.
     */
    if (room > 0)
        room = MAX(room, gathering / 2);
    room = MIN(room, most_items(options) - prefetch->stock->unfinished);
    /* What --rate would keep waiting is better left to another worker. */
    if (options->rate_limit && !options->one_pass && !options->batch.size)
        room = MIN(room, MAX(load->rate_room, 1) - prefetch->backlog->count);
    return options->limit ? MIN(room, options->limit - prefetch->taken) : room;
}

/*
 * How many of the next lease's items would go to a slot at once. --one-pass has no second lease, so
 * it claims room for all.
 */
static int64_t room_in_slots(const struct prefetch *prefetch, const struct load *load)
{
    int64_t waiting = prefetch->stock->unfinished - load->slotted;

    if (prefetch->options->one_pass)
        return G_MAXINT32;
    return CLAMP(load->spare - waiting + backlog_gathering(prefetch->backlog), 0, G_MAXINT32);
}

/*
 * The unit of a tenant's share of a lease. With --group-by tenant it is a whole batch, because a
 * limit may leave room for only one batch, which several tenants must then not share.
 */
static int64_t turn_size(const struct process_options *options)
{
    return g_strcmp0(options->group_by, "tenant") == 0 ? MAX(options->batch.size, 1) : 1;
}

static int64_t room_for_bytes(const struct prefetch *prefetch, const struct load *load)
{
    int64_t room = (prefetch->options->batch.size ? MOST_BYTES_IN_BATCHES : MOST_BYTES) -
                   prefetch->stock->unfinished_bytes;

    /* However large the held messages are, a slot with nothing to do gets a message. */
    return room <= 0 && prefetch->backlog->count == 0 ? load->has_free_slot : room;
}

static bool has_had_its_fill(const struct prefetch *prefetch)
{
    const struct process_options *options = prefetch->options;

    return (options->limit && prefetch->taken >= options->limit) ||
           (options->one_pass && prefetch->taken);
}

static bool is_barred(const struct prefetch *prefetch)
{
    return has_had_its_fill(prefetch) ||
           (prefetch->stock->unfinished &&
            (prefetch->is_solo || !turn_has_reached(prefetch->turn, prefetch->making_way_ms)));
}

static bool is_time(struct prefetch *prefetch, const struct load *load, enum run_state state,
                    int64_t room)
{
    const struct process_options *options = prefetch->options;
    int64_t at_ms = polling_next_ms(&prefetch->polling, load->has_free_slot,
                                    usual_round_trip_ms(prefetch), prefetch->turn->now_ms);

    /* A worker that has become idle looks once more if that may end a run, or let a suspect run. */
    if (!prefetch->stock->unfinished && !prefetch->was_idle &&
        (options->drain || prefetch->is_solo || prefetch->making_way_ms || state == RUN_DRAINING))
        return true;
    if (room < MAX(target(prefetch), slots_size(options)) / 4)
        at_ms = MAX(at_ms, prefetch->asked_ms + TOP_UP_MS);
    return turn_has_reached(prefetch->turn, at_ms);
}

bool prefetch_request(struct prefetch *prefetch, const struct load *load, enum run_state state,
                      struct lease_request *request)
{
    if (is_barred(prefetch))
        return false;
    request->count = MIN(room_for_items(prefetch, load), G_MAXINT32);
    request->bytes =
        prefetch->options->one_pass ? MOST_BYTES_IN_BATCHES : room_for_bytes(prefetch, load);
    request->idle = prefetch->stock->unfinished == 0;
    if (request->count <= 0 || request->bytes <= 0 ||
        !is_time(prefetch, load, state, request->count))
        return false;
    request->at_once = room_in_slots(prefetch, load);
    request->turn = turn_size(prefetch->options);
    request->key_run = prefetch->options->key_run;
    prefetch->was_idle = request->idle;
    prefetch->asked_ms = prefetch->turn->now_ms;
    prefetch->supply = MIN(prefetch->supply, SUPPLY_DRY);
    polling_begin_look(&prefetch->polling, prefetch->turn->now_ms);
    request->is_urgent = prefetch->polling.is_shared;
    return true;
}

/*
 * Stop leasing, so as to become idle, if the lease passed over suspects of a crash, which need an
 * idle worker. The worker makes way for one lease period at most, and then works for as long before
 * it makes way again.
 */
static void make_way(struct prefetch *prefetch, bool passed_suspect)
{
    int64_t lease_ms = prefetch->options->lease_ms;

    if (!passed_suspect)
        prefetch->making_way_ms = 0;
    else if (prefetch->turn->now_ms >= prefetch->making_way_ms + lease_ms)
        prefetch->making_way_ms = prefetch->turn->now_ms + lease_ms;
}

/* --drain waits for messages that a limit keeps back, but not for those under a hold. */
static enum supply supply_after(const struct prefetch *prefetch, const struct lease *lease)
{
    if (lease->is_held)
        return SUPPLY_EXHAUSTED;
    if (lease->wait_ms == 0)
        return SUPPLY_FLOWING;
    if (lease->is_limited && !prefetch->options->one_pass)
        return SUPPLY_DRY;
    return prefetch->was_idle ? SUPPLY_EXHAUSTED : SUPPLY_DRY;
}

bool prefetch_receive(struct prefetch *prefetch, const struct lease *lease, int64_t round_trip_ms)
{
    int64_t quiet_ms = prefetch->turn->now_ms - MAX(prefetch->asked_ms, prefetch->finished_ms);

    /* Time spent waiting for a lease of due messages says nothing about the handlers' pace. */
    if (lease->count && lease->wait_ms == 0 && prefetch->backlog->count == 0)
        throughput_skip(&prefetch->finished, quiet_ms);
    prefetch->round_trips_ms[1] = prefetch->round_trips_ms[0];
    prefetch->round_trips_ms[0] = round_trip_ms;
    prefetch->taken += (int64_t)lease->count;
    prefetch->is_solo = lease->solo;
    prefetch->was_idle &= lease->count == 0;
    prefetch->is_limited = lease->is_limited;
    prefetch->supply = supply_after(prefetch, lease);
    make_way(prefetch, lease->passed_suspect);
    return polling_end_look(&prefetch->polling, lease, prefetch->turn->now_ms);
}

static int64_t surplus_ends_ms(const struct prefetch *prefetch)
{
    if (process_batches_by_kind(prefetch->options))
        return MAX(prefetch->surplus_since_ms, prefetch->finished_ms) + GATHERED_SURPLUS_MS;
    return prefetch->surplus_since_ms + SURPLUS_MS;
}

int64_t prefetch_surplus(struct prefetch *prefetch, const struct load *load)
{
    struct turn *turn = prefetch->turn;
    int64_t surplus = 0;

    if (prefetch->backlog->count && !prefetch->options->lease_size) {
        surplus = -shortfall(prefetch, load);
        turn_wake_at(turn, turn->now_ms + AHEAD_MS); /* no event says that the pace has fallen */
    }
    if (surplus <= 0) {
        prefetch->surplus_since_ms = 0;
        return 0;
    }
    if (!prefetch->surplus_since_ms)
        prefetch->surplus_since_ms = turn->now_ms;
    if (!turn_has_reached(turn, surplus_ends_ms(prefetch)))
        return 0;
    prefetch->surplus_since_ms = 0;
    return surplus - backlog_gathering(prefetch->backlog);
}

bool prefetch_is_spent(const struct prefetch *prefetch, const struct load *load,
                       enum run_state state)
{
    if (prefetch->supply != SUPPLY_FLOWING && (prefetch->options->drain || state == RUN_DRAINING))
        return true;
    return is_barred(prefetch) || room_for_bytes(prefetch, load) <= 0 ||
           prefetch->stock->unfinished >= most_items(prefetch->options);
}

bool prefetch_is_over(const struct prefetch *prefetch, enum run_state state)
{
    if (process_is_one_off(prefetch->options) &&
        (prefetch->supply == SUPPLY_EXHAUSTED || state == RUN_PAUSED))
        return true;
    return has_had_its_fill(prefetch) && prefetch->stock->unfinished == 0;
}
