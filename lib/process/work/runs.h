/*
 * A *run* is the messages of one key that were leased together. Each starts when the one before it
 * is done, or else in the same batch as that one. Their outcomes are passed on to the session in
 * order. The first outcome other than done ends the run, and the items behind it are *cut off*.
 * That outcome is passed on only together with theirs, so that the store takes them all back at
 * once.
 *
 * An item that is in no run passes through each of these functions untouched.
 */
#pragma once

#include "process/options.h"
#include "process/work/item.h"

/* Set `options`, and leave the rest zero. The loop empties the queues. */
struct runs {
    const struct process_options *options;
    GQueue passed;   /* items whose outcomes may be recorded, or are to be retracted */
    GQueue resumed;  /* items that were set aside, and now return to the backlog */
    int64_t waiting; /* items that wait here, either to start or to be passed on */
    bool has_new_cuts;
};

/* Make a run of each set of items that share a key. `items` are those of one lease. */
void runs_add_lease(struct runs *runs, const GQueue *items);

/* Take an item that has its outcome. Any items that this frees go to `passed` or `resumed`. */
void runs_take_outcome(struct runs *runs, struct item *item);

/* If it is not yet this item's turn, set it aside until it is, and return true. */
bool run_defers(struct item *item);

/*
 * Remove from a batch, and set aside, the items whose turn does not come within that batch. `items`
 * must be in the order of their seqs.
 */
void run_defer_in_batch(GPtrArray *items);

/*
 * Whether a verdict on this item counts. It does not if the previous item of its run is in the same
 * batch and has not succeeded.
 */
bool run_hears(const struct item *item);

/* Whether an earlier item of its run, in the same batch, is known not to have succeeded. */
bool run_has_failed_before(const struct item *item);

/* Note how the item's attempt has gone so far, for run_hears() and run_has_failed_before(). */
void run_note_attempt(const struct item *item, bool has_succeeded);

bool run_has_cut_off(const struct item *item);
