/*
 * Finding which message caused a failure of several. It counts against none of them: they run again
 * in parts, which make up a trial. If some part succeeds, or anything else does meanwhile, the
 * parts that failed are split in their turn. If nothing does, it is an outage, and they back off.
 */
#pragma once

#include "process/policy/judge.h"

/* Suspects that wait out an outage. */
struct postponement {
    int64_t count;
    int64_t delay_ms;
};

struct blame {
    struct judge *judge;
    int64_t answers;       /* successes that the judge may not have seen, as hooks come first */
    int64_t outage_at;     /* the successes of both kinds when an outage was last seen, or -1 */
    GArray *postponements; /* for the log; the loop empties it */
};

void blame_init(struct blame *blame, struct judge *judge);
void blame_clear(struct blame *blame);

/* A handler has succeeded, so there is no outage. */
static inline void blame_note_success(struct blame *blame)
{
    blame->answers++;
}

/*
 * `suspects` failed together, in the order that they ran. `trial` is that of their group, if it had
 * one, and this is the group's report to it.
 */
void blame_suspects(struct blame *blame, GPtrArray *suspects, struct trial *trial);

/* The report of a group that left no suspects. `failed` means that its only message failed. */
void blame_report(struct blame *blame, struct trial *trial, bool failed);
