/* Items that wait for a job slot, and the batches that they are gathered into. */
#pragma once

#include "process/options.h"
#include "process/work/bars.h"

struct backlog {
    const struct process_options *options;
    GQueue reruns;  /* of struct group; they go first */
    GQueue buckets; /* batches in the making, in the order of their turns */
    GHashTable *by_name;
    GQueue singles; /* items that need no gathering, the highest priority first */
    int64_t count;  /* of items, in all three */
    bool has_had_tenants;

    struct bars bars;
    GQueue barred; /* of struct group: what the bars have stopped, for the loop to give back */
};

void backlog_init(struct backlog *backlog, const struct process_options *options);
void backlog_clear(struct backlog *backlog);

/* Take all of `items`, which have the highest priority first. They follow their equals, but
 * tenants take turns. */
void backlog_add(struct backlog *backlog, GQueue *items);

/* The same for items that were taken and never begun, which go before their equals. */
void backlog_put_back(struct backlog *backlog, GQueue *items);

void backlog_add_rerun(struct backlog *backlog, struct group *group);

/* Move to `barred` what the bars stop or a run has cut off. Those above do so as they add. */
void backlog_apply_bars(struct backlog *backlog);

/* Whether there is a rerun or a batch, ready or not. A rerun may have lost all of its items. */
static inline bool backlog_has_groups(const struct backlog *backlog)
{
    return backlog->reruns.length || backlog->buckets.length;
}

/* A rerun, or a batch that is ready, of at most `most` items. With `forced`, any batch is ready. */
struct group *backlog_take_group(struct backlog *backlog, int64_t most, int64_t now_ms,
                                 bool forced);

struct item *backlog_take_single(struct backlog *backlog);

/* When the next batch is ready by time, or 0 if none waits. */
int64_t backlog_next_ms(const struct backlog *backlog, int64_t now_ms);

/* Where batches of many kinds fill side by side: how many items are in those that are not full. */
int64_t backlog_gathering(const struct backlog *backlog);

/* Fill an empty queue with the items that would run last, but none that gathers or is a rerun. */
void backlog_take_last(struct backlog *backlog, int64_t most, GQueue *taken);
