/* Recording what became of leased messages. */
#pragma once

#include "message/verdict.h"
#include "store/arrival.h"
#include "store/lease.h"

enum outcome_step {
    OUTCOME_DONE,
    OUTCOME_RETRY,   /* it waits `delay_ms` */
    OUTCOME_SNOOZE,  /* it waits `delay_ms`, and this run does not lease it again */
    OUTCOME_RELEASE, /* it goes back to its place in the queue */
    OUTCOME_DEAD,
    OUTCOME_EXPIRED,
    OUTCOME_AGAIN, /* it keeps its lease, for another attempt */
};

struct outcome {
    int64_t seq;
    int64_t serial; /* of its lease */
    enum outcome_step step;
    bool keyed; /* it has a key; may be false if it is done and more of its key are leased */
    bool bound; /* it must be recorded in one transaction with the outcome that follows */

    /* Unless the message is done: its new values, and any failure to add to its history. */
    int32_t attempt;
    int32_t failures;
    int32_t suspicion;
    int64_t cohort;
    int64_t delay_ms;
    const char *reason;
    bool holds_key; /* as a dead letter, it keeps its key's next message waiting */
    char *error;    /* a snooze's error is not a failure, but keeps the message's age running */

    /*
     * A hold that the handler asked for. It lasts `hold_ms`, doubled for each scout in a row that
     * asks again, up to `most_hold_ms`. A scout is the message that runs first after a hold.
     */
    enum hold_scope hold;
    const char *tenant; /* the message's */
    int64_t hold_ms;
    int64_t most_hold_ms;

    /* If the message is done. */
    GArray *sends; /* NULL, or the struct arrival to store with it, each naming its inbox */
    char *result;  /* NULL, or the JSON that the handler answered */
};

/*
 * Record outcomes, their sends and the counts, in one transaction. An outcome that is already
 * recorded is skipped, but if it has sends or is `bound`, the call fails with
 * INBOX_ERROR_NOT_FOUND. Conflicts among the sends are logged. Workers are woken for messages that
 * are sent or released, and are told of holds.
 */
bool store_settle(struct store *store, const struct worker_identity *worker,
                  struct outcome *const *outcomes, size_t count, struct tally *tally,
                  GError **error);

/* The user's SQL, which gets an envelope as $1. */
struct statement {
    const char *sql;
    bool takes_json; /* the server could not tell the type of $1 */
};

/* Have the server parse the statement. If it can never run, fail with INBOX_ERROR_SETUP. */
bool store_check_statement(struct store *store, struct statement *statement, GError **error);

/* One run of the statement, and the outcome that completes its message. */
struct statement_run {
    char *envelope;
    struct outcome done;
};

/*
 * Execute the runs in order and record their outcomes, all in one transaction. A failure of the
 * statement itself is INBOX_ERROR_DATA. `*failed` is then the index of the run that failed, or
 * `count` if the commit failed. A deadlock is tried again only if there is just one run.
 */
bool store_apply(struct store *store, const struct worker_identity *worker,
                 const struct statement *statement, struct statement_run *const *runs, size_t count,
                 size_t *failed, GError **error);
