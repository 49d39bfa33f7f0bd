/* The job slots as a whole: which of them gets which items, and when --rate lets them start. */
#pragma once

#include "process/dispatch/context.h"
#include "process/work/backlog.h"
#include "process/work/load.h"

/*
 * The members of `context` that the loop sets must be filled in. Returns NULL, with
 * INBOX_ERROR_SETUP or USAGE, if a program that the options name cannot be run.
 */
struct dispatcher *dispatcher_new(const struct context *context, struct backlog *backlog,
                                  GError **error);
void dispatcher_free(struct dispatcher *dispatcher);

/* Take all of these newly leased items: into the backlog, or to the judge if they cannot run. */
void dispatcher_admit(struct dispatcher *dispatcher, GQueue *items);

/* Move the items in the slots along as far as they can go. */
void dispatcher_advance(struct dispatcher *dispatcher);

/* Give the slots what they have room for. With `forced`, batches run even if they are not full. */
void dispatcher_fill(struct dispatcher *dispatcher, bool forced);

/* Stop whatever is running. Processes get TERM now, and KILL after `kill_after_ms`. */
void dispatcher_cancel(struct dispatcher *dispatcher, int64_t kill_after_ms);

/* Stop the items in the slots that have been called off (work/bars.h). */
void dispatcher_call_off(struct dispatcher *dispatcher);

struct load dispatcher_load(struct dispatcher *dispatcher);

/* Whether a process is running, with or without an item. */
bool dispatcher_has_processes(const struct dispatcher *dispatcher);

/* Whether the dispatcher can start nothing until a fault of the set-up (setup.h) is fixed. */
bool dispatcher_is_waiting(const struct dispatcher *dispatcher);

/* End the wait for a fault of the set-up, if it is time. True if this call ended it. */
bool dispatcher_resume(struct dispatcher *dispatcher);

struct trouble *dispatcher_trouble(struct dispatcher *dispatcher);
