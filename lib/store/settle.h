/* Recording what became of leased messages. */
#pragma once

#include "message/verdict.h"
#include "store/arrival.h"
#include "store/lease.h"

enum outcome_step {
    OUTCOME_DONE,
    OUTCOME_RETRY,   /* it waits `delay_ms` */
    OUTCOME_SNOOZE,  /* the same, and this run does not take it again */
    OUTCOME_RELEASE, /* it goes back to its place */
    OUTCOME_DEAD,
    OUTCOME_EXPIRED,
    OUTCOME_AGAIN, /* it keeps its lease, for another attempt */
};

struct outcome {
    int64_t seq;
    int64_t serial; /* of its lease */
    enum outcome_step step;
    bool keyed; /* it has a key; this may be false if it is done and has followers in a run */
    bool bound; /* it must be recorded in one transaction with the outcome that follows */

    /* Unless it is done: its new values, and the failure to add to its history, if any. */
    int32_t attempt;
    int32_t failures;
    int32_t suspicion;
    int64_t cohort;
    int64_t delay_ms;
    const char *reason;
    bool holds_key; /* as a dead letter, it keeps its key's next message waiting */
    char *error;    /* a snooze's is no failure, but keeps the message's age running */

    /* It lasts `hold_ms`, doubled for each scout in a row that asks again, up to `most_hold_ms`. */
    enum hold_scope hold;
    const char *tenant; /* the message's */
    int64_t hold_ms;
    int64_t most_hold_ms;

    /* If it is done. */
    GArray *sends; /* NULL, or the struct arrival to store with it, each naming its inbox */
    char *result;  /* NULL, or the JSON that the handler answered */
};

/*
 * Record outcomes, their sends and the counts, in one transaction. An outcome that was recorded
 * before is skipped. If that one has sends or is bound, the call fails with INBOX_ERROR_NOT_FOUND.
 * Conflicts among the sends are logged. The workers are woken for what is sent or released, and
 * told of holds.
 */
bool store_settle(struct store *store, const struct worker_identity *worker,
                  struct outcome *const *outcomes, size_t count, struct tally *tally,
                  GError **error);

/* The user's SQL, which gets an envelope as $1. */
struct statement {
    const char *sql;
    bool takes_json; /* the server could not tell the type of $1 */
};

/* Have the server read the statement. If it will never run, that is INBOX_ERROR_SETUP. */
bool store_check_statement(struct store *store, struct statement *statement, GError **error);

/* One run of the statement, and the outcome that completes its message. */
struct statement_run {
    char *envelope;
    struct outcome done;
};

/*
 * Do the runs in order and record their outcomes, in one transaction: all of that, or none. The
 * statement's own failure is INBOX_ERROR_DATA. `failed` is then the index of the run that failed,
 * or `count` if it was the commit. A deadlock is tried again only if there is one run.
 */
bool store_apply(struct store *store, const struct worker_identity *worker,
                 const struct statement *statement, struct statement_run *const *runs, size_t count,
                 size_t *failed, GError **error);
