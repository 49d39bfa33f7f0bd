/*
 * Runs: messages of one key that were leased together. Each starts when the one before it is done,
 * or else in the same batch. Their outcomes are passed on in order. The first that is not done ends
 * the run: those behind it are *cut off*, and it is passed on only together with them, so that the
 * store takes them all back at once.
 *
 * An item that is in no run passes through each of these functions untouched.
 */
#pragma once

#include "process/options.h"
#include "process/work/item.h"

/* Set the first member, and leave the rest zero. The loop empties the queues. */
struct runs {
    const struct process_options *options;
    GQueue passed;   /* items whose outcomes may be recorded, or are to be retracted */
    GQueue resumed;  /* items that were set aside, for the backlog */
    int64_t waiting; /* items that wait here, for their start or to be passed on */
    bool has_new_cuts;
};

/* Make runs of those that share a key. They are the items of one lease. */
void runs_add_lease(struct runs *runs, const GQueue *items);

/* Take an item that has its outcome, and add to `passed` and `resumed` what that lets go. */
void runs_take_outcome(struct runs *runs, struct item *item);

/* If it is not yet this item's turn, set it aside until it is, and return true. */
bool run_defers(struct item *item);

/* The same for a batch, in the order of its seqs: take out those that cannot run in it. */
void run_defer_in_batch(GPtrArray *items);

/* Whether a verdict on this item counts: not if one before it in its batch has had no success. */
bool run_hears(const struct item *item);

/* Whether the one before it in its batch is known to have had no success. */
bool run_has_failed_before(const struct item *item);

/* How its attempt has gone so far, for the two questions above. */
void run_note_attempt(const struct item *item, bool has_succeeded);

bool run_has_cut_off(const struct item *item);
