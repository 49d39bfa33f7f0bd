/*
 * Finding which message is to blame when several fail together. The failure counts against none of
 * them. Instead these suspects are split into parts that run again, and the parts make up a
 * *trial*. If some part succeeds, or any other message does meanwhile, the parts that failed are
 * split again. If nothing succeeds, the cause is taken to be an outage, and the suspects back off.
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
    int64_t answers;       /* handlers' successes, which the judge sees only after the hooks */
    int64_t outage_at;     /* `answers` plus the judge's successes at the last outage, or -1 */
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
 * Report that `suspects`, which are in the order that they ran, failed together. If their group was
 * part of a trial, pass that as `trial`, and this call is the group's report to it.
 */
void blame_suspects(struct blame *blame, GPtrArray *suspects, struct trial *trial);

/*
 * Report to `trial`, unless it is NULL, that one of its groups has ended and left no suspects.
 * `failed` means that the group's only message failed.
 */
void blame_report(struct blame *blame, struct trial *trial, bool failed);
