/*
 * The runs of --sql that a slot has yet to do, and which of them share the next transaction. No
 * I/O.
 *
 * Only a run that fails alone counts against its message, since the others in a transaction may be
 * the cause. A shared transaction that fails halves the size of the next ones, and each commit adds
 * its own size again. So the work that is undone stays in proportion to the number of messages.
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
    GPtrArray *taken;         /* those of the transaction in progress */
    int64_t size;             /* the most that the next may take */
    int64_t full_size;        /* the most that any may */
    GHashTable *stopped_keys; /* in this batch */
};

void agenda_init(struct agenda *agenda, int64_t full_size);
void agenda_clear(struct agenda *agenda);

/* Begin a batch. None of the one before may be left. */
void agenda_begin(struct agenda *agenda, const GPtrArray *items);

/* Fill `taken` for the next transaction. The items that may no longer run go to `stopped`. */
void agenda_take(struct agenda *agenda, GPtrArray *stopped);

/* Each of the next three empties `taken`. This one is for a transaction that committed. */
void agenda_note_commit(struct agenda *agenda);

/* It was shared and was rolled back, so its runs wait again. `failed` is as from store_apply(). */
void agenda_put_back(struct agenda *agenda, size_t failed);

/* Its messages have ended in another way. */
void agenda_drop(struct agenda *agenda);

/*
 * The item ends as anything but done, so the later ones of its key may no longer run. False if it
 * is such a one itself.
 */
bool agenda_stop_key(struct agenda *agenda, const struct item *item);

/* The first item that waits, which then no longer does, or NULL. */
struct item *agenda_pop(struct agenda *agenda);
