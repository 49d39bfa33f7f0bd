/* The verdicts of a process that was given one message or a batch. They apply when it exits. */
#pragma once

#include "message/verdict.h"
#include "process/work/item.h"

struct answers {
    const GPtrArray *items;   /* in the order of their seqs */
    const char *inbox;        /* the default for a send that names no inbox */
    struct verdict *verdicts; /* one for each item; with a seq of 0 until it is given */
    GStringChunk *arena;
    struct sends *shared; /* sends that belong to the whole batch */
    size_t sent_bytes;
    char *fault; /* why all the verdicts are void */
};

void answers_init(struct answers *answers, const GPtrArray *items, const char *inbox);
void answers_clear(struct answers *answers);

/*
 * Read a line of verdicts. False if the process has passed a size limit, and so may never end by
 * itself.
 */
bool answers_read(struct answers *answers, struct span line);
