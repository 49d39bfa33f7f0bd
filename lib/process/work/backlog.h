/*
 * The backlog: items that wait for a job slot, and the batches that they are gathered into. A
 * *rerun* is a group that runs again under the same lease. bars.h explains bars, and runs.h runs.
 */
#pragma once

#include "process/options.h"
#include "process/work/bars.h"

struct backlog {
    const struct process_options *options;
    GQueue reruns;  /* of struct group; they start before anything else */
    GQueue buckets; /* batches that are filling, in the order in which they are served */
    GHashTable *by_name;
    GQueue singles; /* items that run outside any batch, the highest priority first */
    int64_t count;  /* of the items in `reruns`, `buckets` and `singles` */
    bool has_had_tenants;

    struct bars bars;
    GQueue barred; /* of struct group: items that must not start, for the loop to give back */
};

void backlog_init(struct backlog *backlog, const struct process_options *options);
void backlog_clear(struct backlog *backlog);

/*
 * Take all of `items`, which must be sorted with the highest priority first. Each goes behind the
 * waiting items of its priority, except that tenants take turns.
 */
void backlog_add(struct backlog *backlog, GQueue *items);

/*
 * Like backlog_add(), for items that were taken out but never started. These go ahead of the
 * waiting items of their priority.
 */
void backlog_put_back(struct backlog *backlog, GQueue *items);

void backlog_add_rerun(struct backlog *backlog, struct group *group);

/*
 * Move to `barred` the waiting items that a bar stops or that their run has cut off. The functions
 * that add items make this check on what they add.
 */
void backlog_apply_bars(struct backlog *backlog);

/* Whether there is a rerun or a batch, ready or not. A rerun may have lost all of its items. */
static inline bool backlog_has_groups(const struct backlog *backlog)
{
    return backlog->reruns.length || backlog->buckets.length;
}

/*
 * Take a rerun, or else a batch that is ready, of at most `most` items. NULL if there is none. With
 * `forced`, every batch counts as ready.
 */
struct group *backlog_take_group(struct backlog *backlog, int64_t most, int64_t now_ms,
                                 bool forced);

struct item *backlog_take_single(struct backlog *backlog);

/* When the next batch will have waited for --batch-wait, or 0 if no batch is waiting for that. */
int64_t backlog_next_ms(const struct backlog *backlog, int64_t now_ms);

/*
 * How many items are *gathering*: waiting in batches that are not yet full. It is always 0 unless
 * process_batches_by_kind().
 */
int64_t backlog_gathering(const struct backlog *backlog);

/*
 * Move up to `most` of the items that would run last to `taken`, which must be empty. Reruns and
 * gathering items stay.
 */
void backlog_take_last(struct backlog *backlog, int64_t most, GQueue *taken);
