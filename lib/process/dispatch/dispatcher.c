#include "process/dispatch/dispatcher.h"

#include "process/dispatch/ways.h"
#include "process/work/runs.h"

/* A slot is given about this much at a time, so that its way can say when it has had enough. */
#define FEED_BYTES (256 * KIB)

struct dispatcher {
    struct context context;
    struct commands commands;
    struct handlers handlers;
    struct setup setup;
    struct trouble trouble;
    struct backlog *backlog;
    const struct sharing *sharing;
    struct rate rate;
    struct slot *slots;
    struct slot *end;
};

struct dispatcher *dispatcher_new(const struct context *context, struct backlog *backlog,
                                  GError **error)
{
    const struct process_options *options = context->options;
    struct dispatcher *dispatcher = g_new(struct dispatcher, 1);

    *dispatcher = (struct dispatcher){
        .context = *context,
        .handlers = {.options = options},
        .backlog = backlog,
        .rate = {.limit = options->rate_limit, .period_ms = options->rate_period_ms},
    };
    dispatcher->context.commands = &dispatcher->commands;
    dispatcher->context.handlers = &dispatcher->handlers;
    dispatcher->context.setup = &dispatcher->setup;
    dispatcher->context.trouble = &dispatcher->trouble;
    setup_init(&dispatcher->setup, &dispatcher->commands, context->judge, &dispatcher->trouble);
    if (!commands_init(&dispatcher->commands, options, error)) {
        dispatcher_free(dispatcher);
        return NULL;
    }
    dispatcher->sharing = way_for(options)->sharing;
    if (dispatcher->sharing)
        dispatcher->context.shared = dispatcher->sharing->open(&dispatcher->context);
    dispatcher->slots = g_new(struct slot, (size_t)options->jobs);
    dispatcher->end = dispatcher->slots + options->jobs;
    for (struct slot *slot = dispatcher->slots; slot != dispatcher->end; slot++)
        slot_init(slot, &dispatcher->context, way_for(options));
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    for (struct slot *slot = dispatcher->slots; slot != dispatcher->end; slot++)
        slot_clear(slot);
    g_free(dispatcher->slots);
    if (dispatcher->sharing)
        dispatcher->sharing->close(dispatcher->context.shared);
    rate_clear(&dispatcher->rate);
    trouble_clear(&dispatcher->trouble);
    setup_clear(&dispatcher->setup);
    commands_clear(&dispatcher->commands);
    g_free(dispatcher);
}

/* Choose the item's handler. `runnable` is the set of handlers already checked for this lease. */
static bool route(struct dispatcher *dispatcher, struct item *item, GHashTable *runnable)
{
    g_autoptr(GError) error = NULL;

    item->handler = routes_find(dispatcher->commands.routes, item_message(item), &error);
    if (item->handler && !g_hash_table_contains(runnable, item->handler) &&
        commands_check(&dispatcher->commands, item->handler, &error))
        g_hash_table_add(runnable, (char *)item->handler);
    if (error_is(error, INBOX_ERROR_SETUP))
        setup_fail_item(&dispatcher->setup, item, error);
    else if (error)
        judge_unknown_type(dispatcher->context.judge, item, error->message);
    return !error;
}

void dispatcher_admit(struct dispatcher *dispatcher, GQueue *items)
{
    g_autoptr(GHashTable) runnable = g_hash_table_new(NULL, NULL);
    GQueue admitted = G_QUEUE_INIT;
    struct item *item;

    while ((item = item_pop(items))) {
        if (item_message(item)->payload_kind == PAYLOAD_NONE)
            judge_release(dispatcher->context.judge, item); /* erased; the store will remove it */
        else if (item_has_expired(item, dispatcher->context.turn->now_ms))
            judge_expired(dispatcher->context.judge, item);
        else if (!dispatcher->commands.routes || route(dispatcher, item, runnable))
            item_push(&admitted, item);
    }
    backlog_add(dispatcher->backlog, &admitted);
}

static void step_slot(struct dispatcher *dispatcher, struct slot *slot)
{
    slot_step(slot);
    if (!slot->recalled.length)
        return;
    for (GList *link = slot->recalled.head; link; link = link->next)
        rate_refund(&dispatcher->rate, ((struct item *)link->data)->slotted_ms);
    backlog_put_back(dispatcher->backlog, &slot->recalled);
}

void dispatcher_advance(struct dispatcher *dispatcher)
{
    for (struct slot *slot = dispatcher->slots; slot != dispatcher->end; slot++)
        step_slot(dispatcher, slot);
    handlers_check_clocks(&dispatcher->handlers, dispatcher->context.turn);
}

static int64_t rate_room_now(struct dispatcher *dispatcher)
{
    return rate_room(&dispatcher->rate, dispatcher->context.turn->now_ms);
}

/* An earlier start in this turn may have failed, and nothing more should start then. */
static bool may_start(const struct dispatcher *dispatcher)
{
    return dispatcher->context.turn->may_start && !dispatcher_is_waiting(dispatcher) &&
           !dispatcher->trouble.stops;
}

static bool is_fresh(const struct slot *slot)
{
    return !slot->way->pipelining || slot->way->pipelining->is_fresh(slot->state);
}

/* The slot for the next group: an empty and fresh one (slot.h), or else the closest to that. */
static struct slot *choose_slot(struct dispatcher *dispatcher)
{
    struct slot *best = NULL;
    int64_t least = G_MAXINT64;

    for (struct slot *slot = dispatcher->slots; slot != dispatcher->end && least > 0; slot++) {
        int64_t distance = slot_load(slot) * 2 + !is_fresh(slot);

        if (!slot->has_group && distance < least) {
            best = slot;
            least = distance;
        }
    }
    return best;
}

static void remove_expired(struct dispatcher *dispatcher, struct group *group, int64_t now_ms)
{
    for (guint i = group->items->len; i > 0; i--) {
        if (item_has_expired(group->items->pdata[i - 1], now_ms))
            judge_expired(dispatcher->context.judge, g_ptr_array_steal_index(group->items, i - 1));
    }
}

/* Returns the slot that is being emptied for the next group, if one is. */
static const struct slot *start_groups(struct dispatcher *dispatcher, bool forced)
{
    struct turn *turn = dispatcher->context.turn;

    while (backlog_has_groups(dispatcher->backlog) && may_start(dispatcher)) {
        struct slot *slot = choose_slot(dispatcher);
        struct group *group;
        int64_t now_ms;

        if (!slot || slot_load(slot))
            return slot;
        if (!is_fresh(slot)) {
            slot->way->pipelining->refresh(slot->state);
            return slot;
        }
        group = backlog_take_group(dispatcher->backlog, rate_room_now(dispatcher), turn->now_ms,
                                   forced);
        if (!group) {
            turn_wake_at(turn, backlog_next_ms(dispatcher->backlog, turn->now_ms));
            return slot;
        }
        now_ms = clock_ms();
        remove_expired(dispatcher, group, now_ms);
        run_defer_in_batch(group->items);
        rate_spend(&dispatcher->rate, group->items->len, now_ms);
        slot_add_group(slot, group, now_ms);
        step_slot(dispatcher, slot);
    }
    return NULL;
}

/* How many items the slot should have. The slot does not size batches, so one counts as 1 here. */
static int64_t window_of(const struct slot *slot)
{
    return slot->way->pipelining && !slot->has_group ? slot->way->pipelining->window(slot->state)
                                                     : 1;
}

/*
 * How many more items the slot may be given now. --before hooks get one item at a time, so that the
 * rest stay in the backlog and can still be given back.
 */
static int64_t room_of(const struct slot *slot)
{
    int64_t room = window_of(slot) - slot_load(slot);

    if (room > 0 && slot->before.commands->len)
        room = 1 - hooks_load(&slot->before);
    if (room > 0 && slot->way->pipelining)
        room = MIN(room, slot->way->pipelining->room(slot->state));
    return room;
}

static struct item *take_startable(struct dispatcher *dispatcher, int64_t now_ms)
{
    struct item *item;

    while ((item = backlog_take_single(dispatcher->backlog))) {
        if (item_has_expired(item, now_ms))
            judge_expired(dispatcher->context.judge, item);
        else if (!run_defers(item))
            return item;
    }
    return NULL;
}

/* Give a slot single items, until it has `share`. */
static void feed(struct dispatcher *dispatcher, struct slot *slot, int64_t share)
{
    int64_t room = MIN(MIN(share - slot_load(slot), room_of(slot)), rate_room_now(dispatcher));
    int64_t now_ms = room > 0 ? clock_ms() : 0;
    int64_t count = 0;
    size_t bytes = 0;
    struct item *item;

    for (; count < room && bytes < FEED_BYTES && (item = take_startable(dispatcher, now_ms));
         count++) {
        bytes += message_weight(item_message(item));
        slot_add(slot, item, now_ms);
    }
    if (count == 0)
        return;
    rate_spend(&dispatcher->rate, count, now_ms);
    step_slot(dispatcher, slot);
    if (dispatcher->backlog->count && (slot->way->pipelining || !slot_load(slot)))
        turn_wake_at(dispatcher->context.turn, now_ms); /* it may take more at once */
}

/* The load that the slots with room would have, if they shared the waiting items evenly. */
static int64_t even_share(struct dispatcher *dispatcher, const struct slot *reserved)
{
    int64_t items = dispatcher->backlog->singles.length;
    int64_t slots = 0;

    for (const struct slot *slot = dispatcher->slots; slot != dispatcher->end; slot++) {
        if (slot != reserved && room_of(slot) > 0) {
            items += slot_load(slot);
            slots++;
        }
    }
    return slots ? (items + slots - 1) / slots : 0;
}

/* Empty slots go first, since a message that is written behind a slow one waits for it. */
static void start_singles(struct dispatcher *dispatcher, const struct slot *reserved)
{
    const GQueue *singles = &dispatcher->backlog->singles;
    int64_t share = singles->length ? even_share(dispatcher, reserved) : 0;

    for (int pass = 0; share && pass < 2; pass++) {
        for (struct slot *slot = dispatcher->slots;
             slot != dispatcher->end && singles->length && may_start(dispatcher); slot++) {
            if (slot != reserved && (pass > 0 || slot_load(slot) == 0))
                feed(dispatcher, slot, share);
        }
    }
}

void dispatcher_fill(struct dispatcher *dispatcher, bool forced)
{
    start_singles(dispatcher, start_groups(dispatcher, forced));
    if (dispatcher->sharing)
        dispatcher->sharing->end_turn(dispatcher->context.shared);
    if (dispatcher->backlog->count && rate_room_now(dispatcher) < dispatcher->rate.limit)
        turn_wake_at(dispatcher->context.turn, rate_next_ms(&dispatcher->rate));
    handlers_check_clocks(&dispatcher->handlers, dispatcher->context.turn);
}

void dispatcher_cancel(struct dispatcher *dispatcher, int64_t kill_after_ms)
{
    handlers_cancel(&dispatcher->handlers, kill_after_ms);
    for (struct slot *slot = dispatcher->slots; slot != dispatcher->end; slot++) {
        if (slot->way->cancel)
            slot->way->cancel(slot->state);
    }
}

void dispatcher_call_off(struct dispatcher *dispatcher)
{
    const struct bars *bars = &dispatcher->backlog->bars;

    for (struct slot *slot = dispatcher->slots; bars->called_off && slot != dispatcher->end;
         slot++) {
        slot_call_off(slot, bars);
        step_slot(dispatcher, slot);
    }
}

struct load dispatcher_load(struct dispatcher *dispatcher)
{
    int64_t batch_size = MAX(dispatcher->context.options->batch.size, 1);
    struct load load = {.rate_room = rate_room_now(dispatcher)};

    for (const struct slot *slot = dispatcher->slots; slot != dispatcher->end; slot++) {
        int64_t window = window_of(slot) * batch_size;
        int64_t items = slot_load(slot);

        load.slotted += items;
        load.flowing += MIN(items, window);
        load.spare += slot->has_group ? 0 : MAX(window - items, 0);
        load.has_free_slot |= items == 0;
    }
    return load;
}

bool dispatcher_has_processes(const struct dispatcher *dispatcher)
{
    return dispatcher->handlers.running.length;
}

bool dispatcher_is_waiting(const struct dispatcher *dispatcher)
{
    return dispatcher->setup.resume_ms;
}

bool dispatcher_resume(struct dispatcher *dispatcher)
{
    return setup_resume(&dispatcher->setup, dispatcher->context.turn);
}

struct trouble *dispatcher_trouble(struct dispatcher *dispatcher)
{
    return &dispatcher->trouble;
}
