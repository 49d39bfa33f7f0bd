/*
 * A slot's *agenda*: the runs of the --sql statement that it has yet to do, one for each message,
 * and which of them share the next transaction. No I/O.
 *
 * A failure counts against a message only if its run was alone in the transaction, since otherwise
 * another run may be the cause. When a shared transaction fails, the next ones are half its size.
 * Each commit then raises the size by the number of runs that it committed. So the work that is
 * rolled back stays in proportion to the number of messages.
 */
#pragma once

#include "process/work/item.h"

struct sql_run {
    struct statement_run statement; /* first, so that the store can be given runs */
    struct item *item;
    bool alone; /* it shares no transaction */
};

struct agenda {
    GQueue waiting;
    GPtrArray *taken;         /* the runs of the transaction in progress */
    int64_t size;             /* the most runs that the next transaction may take */
    int64_t full_size;        /* the most runs that any transaction may take */
    GHashTable *stopped_keys; /* keys whose later messages in this batch may not run */
};

void agenda_init(struct agenda *agenda, int64_t full_size);
void agenda_clear(struct agenda *agenda);

/* Begin a batch. No run of the previous batch may be left. */
void agenda_begin(struct agenda *agenda, const GPtrArray *items);

/* Fill `taken` for the next transaction. The items that may no longer run go to `stopped`. */
void agenda_take(struct agenda *agenda, GPtrArray *stopped);

/* The transaction committed. This empties `taken`. */
void agenda_note_commit(struct agenda *agenda);

/*
 * A shared transaction was rolled back, so the runs in `taken` wait again. `failed` is the index
 * that store_apply() gave.
 */
void agenda_put_back(struct agenda *agenda, size_t failed);

/* Empty `taken`, whose messages the caller has dealt with in some other way. */
void agenda_drop(struct agenda *agenda);

/*
 * Note that the item ends as anything but done, so the later items of its key may no longer run.
 * False if an earlier item had already stopped that key.
 */
bool agenda_stop_key(struct agenda *agenda, const struct item *item);

/* Remove and return the first waiting item, or NULL if there is none. */
struct item *agenda_pop(struct agenda *agenda);
