#include "ingest/commit.h"

#include "base/log.h"
#include "message/envelope.h"
#include "os/output.h"
#include "os/signals.h"

#include <errno.h>
#include <unistd.h>

#define GIVE_UP_MS 4000 /* how long a run that is ending waits for the database or stdout */
#define PRINT_BYTES (64 * KIB)

typedef bool store_step(struct commit *commit, GError **error);

static bool connect_store(struct commit *commit, GError **error)
{
    return store_connect(commit->store, error);
}

static bool probe(struct commit *commit, GError **error)
{
    const struct settings *settings = commit->settings;
    char *consumer = NULL;

    if (!store_probe(commit->store, settings->inbox, settings->url && !settings->one_off, &consumer,
                     error))
        return false;
    g_free(commit->consumer);
    commit->consumer = consumer;
    return true;
}

static bool check_in(struct commit *commit, GError **error)
{
    return store_check_in(commit->store, commit->settings->inbox, error);
}

static bool store_batch(struct commit *commit, GError **error)
{
    if (batch_store(commit->batch, commit->store, commit->settings, error))
        return true;
    commit->batch->tally.counts[TALLY_BATCH_FLUSH_FAILED]++;
    return false;
}

static bool is_stopping(const struct commit *commit)
{
    return signals_stop_asked() || g_atomic_int_get(&commit->is_abandoned);
}

/*
 * Whether a run that is ending should still wait out a short outage. It should if it has a batch to
 * store, or if it has passed a probe and is not being stopped.
 */
static bool is_worth_a_wait(const struct commit *commit)
{
    return commit->batch || (commit->consumer && !is_stopping(commit));
}

/* Run `step`, and retry it while the database is unreachable. */
static bool run_with_retries(struct commit *commit, store_step *step)
{
    int64_t give_up_at_ms = clock_ms() + GIVE_UP_MS;

    for (int failures = 1;; failures++) {
        g_autoptr(GError) failure = NULL;
        int64_t delay_ms = reconnect_delay_ms(failures);
        bool is_ending;

        if (step(commit, &failure)) {
            if (failures > 1)
                log_warn("store_back", "the database is reachable again");
            return true;
        }
        is_ending = commit->settings->one_off || is_stopping(commit);
        if (!error_is(failure, INBOX_ERROR_UNAVAILABLE) ||
            (is_ending &&
             (!is_worth_a_wait(commit) || (failures > 1 && clock_ms() >= give_up_at_ms))))
            return error_pass(&commit->store_error, &failure);
        if (failures == 1)
            log_warn("store_unavailable", "%s; trying again", failure->message);
        if (is_ending)
            g_usleep((gulong)MIN(delay_ms, GIVE_UP_MS / 8) * 1000);
        else
            signals_sleep(delay_ms);
    }
}

void commit_connect(struct commit *commit)
{
    if (commit->store)
        run_with_retries(commit, connect_store);
}

void commit_probe(struct commit *commit)
{
    if (run_with_retries(commit, probe) && !commit->settings->one_off)
        store_outlast(commit->store);
}

void commit_check_in(struct commit *commit)
{
    run_with_retries(commit, check_in);
}

static bool write_out(GString *text, GError **error)
{
    struct output_wait wait = {.give_up_ms = GIVE_UP_MS, .is_renewed = true};
    int failure = output_write(STDOUT_FILENO, span_of_string(text), &wait);

    g_string_truncate(text, 0);
    return !failure ||
           error_set(error, INBOX_ERROR_IO, "cannot write to stdout: %s",
                     failure == ETIMEDOUT ? "nothing is reading it" : g_strerror(failure));
}

static bool print(const struct batch *batch, enum printing printing, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < batch->settled; i++) {
        if (batch_info(batch, i)->is_empty)
            continue;
        if (printing == PRINT_RECEIPTS)
            batch_append_receipt(text, batch, i);
        else if (batch_outcome(batch, i) == RECEIPT_ACCEPTED)
            envelope_append(text, &batch_arrival(batch, i)->message);
        if (text->len >= PRINT_BYTES && !write_out(text, error))
            return false;
    }
    return write_out(text, error);
}

void commit_run(struct commit *commit)
{
    struct batch *batch = commit->batch;

    /* Counts that cannot be stored now stay in the tally, and go with the next batch. */
    if (!commit->store)
        batch->settled = batch_length(batch);
    else if (run_with_retries(commit, store_batch))
        store_count(commit->store, commit->settings->inbox, &batch->tally, NULL);
    if (commit->settings->print != PRINT_NOTHING && !commit->muted)
        commit->muted = !print(batch, commit->settings->print, &commit->print_error);
}
