#include "process/work/backlog.h"

#include "base/scan.h"
#include "base/text.h"
#include "message/path.h"
#include "process/work/rounds.h"
#include "process/work/runs.h"

struct bucket {
    char *name;
    GQueue items;
    bool closed;    /* no more items will join it */
    bool is_capped; /* a limit keeps back the messages that would join it */
};

void backlog_init(struct backlog *backlog, const struct process_options *options)
{
    *backlog = (struct backlog){options, .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
}

void backlog_clear(struct backlog *backlog)
{
    g_hash_table_unref(backlog->by_name);
    bars_clear(&backlog->bars);
}

/*
 * With --stdin payload, a batch is one payload per line. A payload that contains a line break could
 * not be told from its neighbours, so it must run alone.
 */
static bool must_be_alone(const struct process_options *options, const struct message *message)
{
    return options->stdin_form == STDIN_PAYLOAD && message->payload_kind != PAYLOAD_JSON &&
           message->payload.length &&
           memchr(message->payload.data, '\n', message->payload.length - 1);
}

static void append_part(GString *name, const char *text)
{
    if (text)
        text_append_json(name, span_of(text));
    g_string_append_c(name, ',');
}

/*
 * Append the name of the item's bucket, which is made of what the messages of a batch must share.
 */
static void append_name(GString *name, const struct process_options *options,
                        const struct item *item)
{
    const struct message *message = item_message(item);
    struct span value;

    if (options->handlers) {
        g_string_append(name, item->handler);
        append_part(name, message->type);
    }
    if (options->group_path) {
        g_autoptr(GStringChunk) arena = g_string_chunk_new(256);

        if (message->payload_kind == PAYLOAD_JSON &&
            path_follow(options->group_path, message->payload, arena, &value))
            scan_append_compact(name, value);
    } else if (options->group_by) {
        append_part(name, g_str_equal(options->group_by, "type") ? message->type : message->tenant);
    }
}

static struct bucket *find_bucket(struct backlog *backlog, const char *name, bool closed)
{
    struct bucket *bucket = g_hash_table_lookup(backlog->by_name, name);

    if (!bucket) {
        bucket = g_new(struct bucket, 1);
        *bucket = (struct bucket){.name = g_strdup(name), .closed = closed};
        g_hash_table_insert(backlog->by_name, bucket->name, bucket);
        g_queue_push_tail(&backlog->buckets, bucket);
    }
    return bucket;
}

static struct bucket *bucket_for(struct backlog *backlog, const struct item *item)
{
    const struct process_options *options = backlog->options;
    int64_t apart =
        must_be_alone(options, item_message(item)) ? -item->outcome.seq : item->leased->cohort;
    g_autoptr(GString) name = NULL;

    if (!apart && !options->handlers && !options->group_by)
        return find_bucket(backlog, "", false);
    name = g_string_new(NULL);
    text_append_integer(name, apart);
    g_string_append_c(name, ',');
    append_name(name, options, item);
    return find_bucket(backlog, name->str, apart);
}

static bool goes_before(const struct item *item, const GList *link, bool wins_ties)
{
    int64_t ours = item_message(item)->priority;
    int64_t theirs = item_message(link->data)->priority;

    return ours > theirs || (wins_ties && ours == theirs);
}

/* Insert by priority. The search begins at `*from`, which is updated for the next item's search. */
static void add_single(GQueue *singles, struct item *item, GList **from, bool wins_ties)
{
    if (!singles->tail || !goes_before(item, singles->tail, wins_ties))
        *from = NULL;
    while (*from && !goes_before(item, *from, wins_ties))
        *from = (*from)->next;
    g_queue_insert_before_link(singles, *from, &item->link);
}

static void add_to_bucket(struct backlog *backlog, struct item *item)
{
    struct bucket *bucket = bucket_for(backlog, item);

    bucket->is_capped |= item->leased->is_capped;
    item_push(&bucket->items, item);
}

/* Move to `barred` the items that a bar stops or that their run has cut off. Returns how many. */
static int64_t remove_barred(struct backlog *backlog, GQueue *items)
{
    bool may_stop = bars_are_set(&backlog->bars) || backlog->options->key_run > 1;
    struct group *group = NULL;

    for (GList *link = items->head, *next; link && may_stop; link = next) {
        next = link->next;
        if (!bars_stop(&backlog->bars, link->data) && !run_has_cut_off(link->data))
            continue;
        if (!group)
            g_queue_push_tail(&backlog->barred, group = group_new(WINDOW_FORCED));
        g_queue_unlink(items, link);
        g_ptr_array_add(group->items, link->data);
    }
    return group ? group->items->len : 0;
}

/* The order within a bucket matters only if it holds more than one batch. */
static void arrange_turns(struct backlog *backlog)
{
    rounds_arrange(&backlog->singles);
    for (GList *link = backlog->buckets.head; link; link = link->next) {
        struct bucket *bucket = link->data;

        if (!bucket->closed && bucket->items.length > backlog->options->batch.size)
            rounds_arrange(&bucket->items);
    }
}

static void add(struct backlog *backlog, GQueue *items, bool wins_ties)
{
    const struct process_options *options = backlog->options;
    GList *from = backlog->singles.head;
    struct item *item;

    remove_barred(backlog, items);
    if (!items->length)
        return;
    backlog->count += items->length;
    while ((item = item_pop(items))) {
        backlog->has_had_tenants |= item_message(item)->tenant && !options->tenant;
        if (options->batch.size || (options->stream && item->leased->cohort))
            add_to_bucket(backlog, item);
        else
            add_single(&backlog->singles, item, &from, wins_ties);
    }
    if (backlog->has_had_tenants)
        arrange_turns(backlog);
}

void backlog_add(struct backlog *backlog, GQueue *items)
{
    add(backlog, items, false);
}

void backlog_put_back(struct backlog *backlog, GQueue *items)
{
    add(backlog, items, true);
}

static bool is_barred(const struct backlog *backlog, const struct group *group)
{
    for (guint i = 0; i < group->items->len; i++) {
        if (bars_stop(&backlog->bars, group->items->pdata[i]))
            return true;
    }
    return false;
}

void backlog_add_rerun(struct backlog *backlog, struct group *group)
{
    if (is_barred(backlog, group)) {
        g_queue_push_tail(&backlog->barred, group);
        return;
    }
    g_queue_push_tail(&backlog->reruns, group);
    backlog->count += group->items->len;
}

static int64_t first_ms(const struct bucket *bucket)
{
    return ((const struct item *)bucket->items.head->data)->leased_ms;
}

static void drop_if_empty(struct backlog *backlog, GList *link)
{
    struct bucket *bucket = link->data;

    if (!g_queue_is_empty(&bucket->items))
        return;
    g_queue_delete_link(&backlog->buckets, link);
    g_hash_table_remove(backlog->by_name, bucket->name);
    g_free(bucket->name);
    g_free(bucket);
}

void backlog_apply_bars(struct backlog *backlog)
{
    backlog->count -= remove_barred(backlog, &backlog->singles);
    for (GList *link = backlog->buckets.head, *next; link; link = next) {
        next = link->next;
        backlog->count -= remove_barred(backlog, &((struct bucket *)link->data)->items);
        drop_if_empty(backlog, link);
    }
    for (guint left = backlog->reruns.length; left > 0; left--) {
        struct group *group = g_queue_pop_head(&backlog->reruns);

        backlog->count -= group->items->len;
        backlog_add_rerun(backlog, group);
    }
}

/* The bucket then goes to the back, so that a bucket that is always full cannot starve the rest. */
static struct group *take_from(struct backlog *backlog, GList *link, int64_t count,
                               enum window_mode mode)
{
    struct bucket *bucket = link->data;
    struct group *group = group_new(mode);

    for (int64_t i = 0; i < count; i++)
        g_ptr_array_add(group->items, item_pop(&bucket->items));
    g_ptr_array_sort(group->items, item_compare_seqs);
    backlog->count -= count;
    g_queue_unlink(&backlog->buckets, link);
    g_queue_push_tail_link(&backlog->buckets, link);
    drop_if_empty(backlog, link);
    return group;
}

static struct group *take_batch(struct backlog *backlog, int64_t most, int64_t now_ms, bool forced)
{
    const struct process_options *options = backlog->options;
    /* A stream takes any number of suspects, if the rate allows. */
    struct window window = options->batch.size ? options->batch : (struct window){most, 0};

    if (options->recycle)
        window.size = MIN(window.size, options->recycle);
    for (GList *link = backlog->buckets.head; link && most > 0; link = link->next) {
        struct bucket *bucket = link->data;
        int64_t count = MIN(bucket->items.length, window.size);
        enum window_mode mode = window_check(&window, count, first_ms(bucket), now_ms,
                                             forced || bucket->closed || bucket->is_capped);

        if (mode != WINDOW_OPEN)
            return count <= most ? take_from(backlog, link, count, mode) : NULL;
    }
    return NULL;
}

/*
 * Split off the front of a rerun that --rate would never let start whole, as a stream's suspects
 * may be.
 */
static struct group *take_front(struct backlog *backlog, struct group *rerun, int64_t most)
{
    struct group *front;

    if (most < 1 || rerun->items->len <= backlog->options->rate_limit)
        return NULL;
    front = group_new(rerun->mode);
    while (front->items->len < most)
        g_ptr_array_add(front->items, g_ptr_array_steal_index(rerun->items, 0));
    backlog->count -= most;
    return front;
}

struct group *backlog_take_group(struct backlog *backlog, int64_t most, int64_t now_ms, bool forced)
{
    struct group *group = g_queue_peek_head(&backlog->reruns);

    if (!group) {
        /* Full batches go before any is forced, so that the others have longer to fill. */
        group = take_batch(backlog, most, now_ms, false);
        return group || !forced ? group : take_batch(backlog, most, now_ms, true);
    }
    if (group->items->len > most)
        return take_front(backlog, group, most);
    backlog->count -= group->items->len;
    return g_queue_pop_head(&backlog->reruns);
}

struct item *backlog_take_single(struct backlog *backlog)
{
    struct item *item = item_pop(&backlog->singles);

    backlog->count -= item != NULL;
    return item;
}

int64_t backlog_next_ms(const struct backlog *backlog, int64_t now_ms)
{
    int64_t next_ms = 0;

    for (GList *link = backlog->buckets.head; link; link = link->next) {
        int64_t ready_ms = first_ms(link->data) + backlog->options->batch.wait_ms;

        if (ready_ms > now_ms && (!next_ms || ready_ms < next_ms))
            next_ms = ready_ms;
    }
    return next_ms;
}

static int64_t count_gathering(const struct process_options *options, const struct bucket *bucket)
{
    if (!process_batches_by_kind(options) || bucket->closed)
        return 0;
    return bucket->items.length % options->batch.size;
}

int64_t backlog_gathering(const struct backlog *backlog)
{
    int64_t count = 0;

    for (GList *link = backlog->buckets.head; link; link = link->next)
        count += count_gathering(backlog->options, link->data);
    return count;
}

void backlog_take_last(struct backlog *backlog, int64_t most, GQueue *taken)
{
    GList *link = backlog->buckets.tail;

    while (taken->length < most && backlog->singles.length)
        item_move_last(&backlog->singles, taken);
    while (taken->length < most && link) {
        struct bucket *bucket = link->data;
        int64_t kept = count_gathering(backlog->options, bucket);
        GList *previous = link->prev;

        while (taken->length < most && bucket->items.length > kept)
            item_move_last(&bucket->items, taken);
        drop_if_empty(backlog, link);
        link = previous;
    }
    backlog->count -= taken->length;
}
