/*
 * When a worker prunes under its inbox's retention, and how many messages in one step. A step
 * shares an exchange with outcomes and a lease, so it is kept small. It grows only if the worker
 * finishes messages faster than small steps can prune them.
 */
#pragma once

#include "process/options.h"
#include "process/work/turn.h"

struct pruning {
    int64_t next_ms;
    int64_t over_ms;  /* from then on, a run that ends by itself does not stay to prune */
    int64_t recorded; /* outcomes recorded since the last step */
    bool is_behind;
    bool is_staying; /* the run has nothing else to do */
};

void pruning_init(struct pruning *pruning, const struct process_options *options);

/* How many messages to prune now. If none, this asks for a turn when the next step is due. */
int64_t pruning_take_step(struct pruning *pruning, struct turn *turn);

void pruning_note_step(struct pruning *pruning, bool has_more, int64_t took_ms, int64_t now_ms);

/* Whether a run that has no more to do should stay and prune, as one from cron must. */
bool pruning_keeps_run(struct pruning *pruning, int64_t now_ms);
