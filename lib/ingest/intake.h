/*
 * The intake carries inputs to the store. One batch fills while the previous one commits in another
 * thread, and there are never more than two. A reader adds inputs while there is room, and calls
 * intake_wait().
 */
#pragma once

#include "ingest/check_in.h"
#include "ingest/splitter.h"

/* How long a source and the database are given to finish after TERM or INT. */
#define INTAKE_GRACE_MS 8000

enum intake_state {
    INTAKE_OPEN,
    INTAKE_IDLE,     /* --idle-exit has passed: add the inputs already on their way, and finish */
    INTAKE_STOPPING, /* as INTAKE_IDLE, after a signal or a failure that still allows storing */
    INTAKE_AT_LIMIT, /* --limit is reached: add no more */
    INTAKE_BROKEN,   /* nothing more will be stored */
};

struct intake;

/* Called from intake_wait() with each batch, once its settled inputs are committed. */
typedef void intake_listener(const struct batch *batch, void *data);

/* Fails with INBOX_ERROR_USAGE. Nothing connects yet. `settings` must outlive it. */
struct intake *intake_new(const struct settings *settings, GError **error);
void intake_free(struct intake *intake);

typedef struct intake intake_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(intake_t, intake_free)

/* Connect to the database, before any file is read. On failure the state is INTAKE_BROKEN. */
void intake_connect(struct intake *intake);

/*
 * Before starting a source, wait until messages can be stored. False if the state is no longer
 * INTAKE_OPEN.
 */
bool intake_probe(struct intake *intake);

/* The name under which a source keeps its position. Set by intake_probe(); see store_probe(). */
const char *intake_consumer(const struct intake *intake);

void intake_listen(struct intake *intake, intake_listener *listener, void *data);

enum intake_state intake_state(const struct intake *intake);
int64_t intake_inputs(const struct intake *intake);
bool intake_has_room(const struct intake *intake);

/* How many more inputs --limit allows. 0 if there is no limit. */
int64_t intake_wanted(const struct intake *intake);

/* The next `count` lines are acknowledged together, so --limit must not stop between them. */
void intake_expect(struct intake *intake, int64_t count);

/* Whether an input or a check-in is still to be committed. */
bool intake_is_busy(const struct intake *intake);

/* See splitter_takes_top_level(). */
bool intake_takes_top_level(const struct intake *intake);

/*
 * Add the inputs of one reading (see ingest/splitter.h). The file name in its origin must outlive
 * the intake. When the batch is full, this calls intake_wait() until all the inputs are added or
 * the intake takes no more.
 */
void intake_add(struct intake *intake, const struct input_reading *reading);

/* Refuse an input that was too long to hold. `fault` is an error of ingest/fault.h. */
void intake_refuse(struct intake *intake, struct origin origin, const GError *fault);

/* Store what has been added without waiting for more. */
void intake_flush(struct intake *intake);

void intake_count(struct intake *intake, enum tally_counter counter, int64_t count);

/*
 * Report what the source is doing. This decides when intake_wait() checks in, and starts or stops
 * the clock of --idle-exit.
 */
void intake_observe(struct intake *intake, enum source_activity activity);

/* Start the clock of --idle-exit afresh; or, with `running` false, stop it. */
void intake_set_idle_clock(struct intake *intake, bool running);

/*
 * Start a check-in or a commit if one is due, then sleep until something happens, or until
 * `until_ms` at the latest. Returns true without sleeping if the batch has room and `fd`, which may
 * be -1, is readable.
 */
bool intake_wait(struct intake *intake, int fd, int64_t until_ms);

/* Take `*error` as the result of the run, unless the run has already failed, and begin to stop. */
void intake_fail(struct intake *intake, GError **error);

/* Like intake_fail(), but also store nothing more. */
void intake_abort(struct intake *intake, GError **error);

/* Store what is left and log the summary. False if the run has failed. */
bool intake_finish(struct intake *intake, GError **error);

/* Whether any input was quarantined or refused. */
bool intake_had_bad_input(const struct intake *intake);
