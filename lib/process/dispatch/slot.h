/*
 * A job slot. It takes items through the --before hooks, a way and the --after hooks, and has the
 * judge decide each outcome. A *way* is what the manual calls a mode: a process, a stream, --sql
 * and so on. A way only runs items, and reports to its slot how that went.
 */
#pragma once

#include "process/dispatch/hooks.h"

struct slot;

/*
 * The extra functions of a way that takes more items while it still has others, as a stream does.
 * Items may wait inside such a way, so it must also call permit_note_start() for each item once it
 * knows that the item has begun.
 */
struct pipelining {
    /* Do what is due. This is called in each turn, before the other functions here. */
    void (*step)(void *state);

    /* The *window*: how many items the slot should have, given the way's pace. At least 1. */
    int64_t (*window)(void *state);

    /* How many more items the way may be given at this moment, whatever the window. */
    int64_t (*room)(void *state);

    /* Whether nothing is left of earlier items that could harm the next or be blamed on them. */
    bool (*is_fresh)(void *state);

    /* Make is_fresh() true, in this turn or a later one. The slot is empty. */
    void (*refresh)(void *state);
};

/* The extra functions of a way whose slots share something, which is in `context->shared`. */
struct sharing {
    void *(*open)(const struct context *context);
    void (*close)(void *shared);

    /* Called in each turn, after the slots have been given their items. */
    void (*end_turn)(void *shared);
};

/*
 * A way to run. No function may block. All are called on the loop's thread, and the way must make
 * its reports on that thread too. A way enforces --timeout itself, and passes on the trace context
 * that trace.h gives it.
 */
struct way {
    /* The way's own state for one slot, which the other functions are given. */
    void *(*open)(struct slot *slot);
    void (*close)(void *state);

    /*
     * Run the items: one message, or a batch in the order of its seqs. Each item must come back
     * through a verdict, a failure or a recall, during this call or later. Return false if none has
     * begun. Set `error` too if they cannot be run, or leave it unset to be given them again in a
     * later turn.
     */
    bool (*start)(void *state, const GPtrArray *items, GError **error);

    /*
     * Break off what is running. NULL for a way whose work is all in processes of handler.h, which
     * the dispatcher stops itself.
     */
    void (*cancel)(void *state);

    /*
     * Break off each running item for which slot_must_stop() is true, and any others that cannot go
     * on without it. Report them as FAILURE_CANCELLED. NULL for a way whose items end as soon as
     * they start.
     */
    void (*call_off)(void *state, const struct bars *bars);

    const struct pipelining *pipelining; /* NULL if it finishes what it has before it takes more */
    const struct sharing *sharing;       /* NULL if its slots have nothing in common */
};

struct slot {
    const struct context *context;
    const struct way *way;
    void *state;

    struct hooks before;
    int64_t running; /* items that the way has */
    struct hooks after;
    GQueue recalled; /* for the dispatcher to take */

    /* These describe the slot's group, if it has one. */
    bool has_group;
    enum window_mode mode;
    struct trial *trial;  /* set until the slot has reported to the trial */
    int64_t started;      /* how many items the way was given */
    struct sends *shared; /* sends that belong to the whole group */
};

void slot_init(struct slot *slot, const struct context *context, const struct way *way);
void slot_clear(struct slot *slot);

/* Add an item. It begins to move through the slot at the next slot_step(). */
void slot_add(struct slot *slot, struct item *item, int64_t now_ms);

/*
 * Add a group's items, and free the group. The slot must be empty, and takes nothing more until it
 * is empty again.
 */
void slot_add_group(struct slot *slot, struct group *group, int64_t now_ms);

/* Move each item along as far as it can go. */
void slot_step(struct slot *slot);

/* Stop the items that `bars` call off, wherever they are. */
void slot_call_off(struct slot *slot, const struct bars *bars);

/* For a way: whether a running item is called off (work/bars.h). If so, this logs it. */
bool slot_must_stop(const struct bars *bars, const struct item *item);

/* How many items the slot has. */
static inline int64_t slot_load(const struct slot *slot)
{
    return hooks_load(&slot->before) + slot->running + hooks_load(&slot->after);
}

/* What a way calls to report to its slot. */

/*
 * Keep a verdict line's `result`, to be stored if the item ends as done. slot_report_verdict() does
 * this itself, so only a way that does not report each line as it comes needs to call it.
 */
void slot_keep_result(struct item *item, const struct verdict *verdict);

/*
 * Whether a long-running process ended because of a fault of the set-up (setup.h). If so, this
 * reports the fault. A transport that refuses its URL ends the run if `is_early` is set and no
 * message has succeeded yet.
 */
bool slot_blames_setup(const struct context *context, const struct ending *ending, bool is_early);

/* The item has its verdict. NULL is "done". */
void slot_report_verdict(struct slot *slot, struct item *item, const struct verdict *verdict);

struct failure {
    enum failure_kind {
        FAILURE_CANCELLED,   /* for a reason of ours */
        FAILURE_UNRUNNABLE,  /* the set-up is at fault, as `cause` says */
        FAILURE_SET_ASIDE,   /* the set-up is at fault, but perhaps only for these items */
        FAILURE_INTERRUPTED, /* by an outage, it seems, but `suspected` items may have caused it */
        FAILURE_FAILED,
        FAILURE_CRASHED,  /* the items failed, and what ran them has died */
        FAILURE_REJECTED, /* the items failed, and there is no use in trying again */
    } kind;
    const GError *cause;
    const char *error; /* for the kinds that have no cause */
    bool suspected;
    bool had_company; /* they ran in a batch or a process with others, so each is only a suspect */
};

/* These items have no verdict and will get none. The slot may keep a reference to the array. */
void slot_report_failure(struct slot *slot, GPtrArray *items, const struct failure *failure);

/* The item has not begun after all, and may run elsewhere. */
void slot_report_recall(struct slot *slot, struct item *item);

/* Hand the slot the sends that are stored only if the whole group succeeds. It then owns them. */
void slot_report_shared_sends(struct slot *slot, struct sends *sends);
