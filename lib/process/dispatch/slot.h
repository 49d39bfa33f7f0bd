/*
 * A job slot. It takes items through the --before hooks, a way to run and the --after hooks, and
 * has the judge decide what comes of each. A way only runs items, and says here how that went.
 */
#pragma once

#include "process/dispatch/hooks.h"

struct slot;

/*
 * What a way adds if it takes more items while it still has others, as a stream does. Those may
 * wait in it, so it also calls permit_note_start() for each when it knows that it has begun.
 */
struct pipelining {
    /* Do what is due. It is called in each turn, before the others. */
    void (*step)(void *state);

    /* How many items the slot should have, at the way's pace. At least 1. */
    int64_t (*window)(void *state);

    /* How many more it may be given at this moment, whatever the window. */
    int64_t (*room)(void *state);

    /* Whether nothing is left of earlier items that could harm the next ones, or be blamed. */
    bool (*is_fresh)(void *state);

    /* Become so, in this turn or a later one. The slot is empty. */
    void (*refresh)(void *state);
};

/* What a way adds if all its slots share something. Each finds that in `context->shared`. */
struct sharing {
    void *(*open)(const struct context *context);
    void (*close)(void *shared);

    /* It is called in each turn, when the slots have been given what they will get. */
    void (*end_turn)(void *shared);
};

/*
 * A way to run. No function blocks, and all are called on the loop's thread, where the reports must
 * be made too. A way keeps --timeout itself, and passes on the context that trace.h gives it.
 */
struct way {
    /* The way's own state for one slot, which the other functions are given. */
    void *(*open)(struct slot *slot);
    void (*close)(void *state);

    /*
     * Run the items: a message, or a batch in the order of its seqs. Each must come back through
     * a verdict, a failure or a recall, during this call or later. False if none has begun: with an
     * error, if they cannot be run, and without one, to be given them again in a later turn.
     */
    bool (*start)(void *state, const GPtrArray *items, GError **error);

    /* Break off what is running. NULL if that is a process of handler.h, which is stopped anyway.
     */
    void (*cancel)(void *state);

    /*
     * Break off each running item for which slot_must_stop() is true, and what cannot go on without
     * it. They come back as FAILURE_CANCELLED. NULL if an item ends as soon as it starts.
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

    /* Of the group that it has, if it has one. */
    bool has_group;
    enum window_mode mode;
    struct trial *trial;  /* until it has reported to it */
    int64_t started;      /* items */
    struct sends *shared; /* sends that belong to all of them */
};

void slot_init(struct slot *slot, const struct context *context, const struct way *way);
void slot_clear(struct slot *slot);

/* The item begins its way through the slot at the next slot_step(). */
void slot_add(struct slot *slot, struct item *item, int64_t now_ms);

/* The same for a group, which it frees. The slot must be empty, and takes no more until it is
 * again. */
void slot_add_group(struct slot *slot, struct group *group, int64_t now_ms);

/* Move each item along as far as it can go. */
void slot_step(struct slot *slot);

/* Stop the items that `bars` call off, wherever they are. */
void slot_call_off(struct slot *slot, const struct bars *bars);

/* For a way: whether a running item is called off. If so, that is logged. */
bool slot_must_stop(const struct bars *bars, const struct item *item);

/* How many items it has. */
static inline int64_t slot_load(const struct slot *slot)
{
    return hooks_load(&slot->before) + slot->running + hooks_load(&slot->after);
}

/* The reports of a way. */

/*
 * Keep a line's `result`, to be stored if the item ends as done. slot_report_verdict() does this,
 * so it is only for a way that does not report each line as it comes.
 */
void slot_keep_result(struct item *item, const struct verdict *verdict);

/*
 * Whether a process that stays for many items ended for a fault of the set-up, which is then
 * reported. If it `is_early`, and nothing has succeeded yet, a transport's refusal ends the run.
 */
bool slot_blames_setup(const struct context *context, const struct ending *ending, bool is_early);

/* The item has its verdict. NULL is "done". */
void slot_report_verdict(struct slot *slot, struct item *item, const struct verdict *verdict);

struct failure {
    enum failure_kind {
        FAILURE_CANCELLED,   /* for a reason of ours */
        FAILURE_UNRUNNABLE,  /* the set-up is at fault, as `cause` says */
        FAILURE_SET_ASIDE,   /* the same, but perhaps for these items alone */
        FAILURE_INTERRUPTED, /* by an outage, it seems, but `suspected` items may have caused it */
        FAILURE_FAILED,
        FAILURE_CRASHED,  /* the same, and what ran it has died */
        FAILURE_REJECTED, /* and there is no use in trying again */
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

/* Sends that are stored if all of the group succeeds. The slot takes them over. */
void slot_report_shared_sends(struct slot *slot, struct sends *sends);
