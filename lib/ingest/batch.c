#include "ingest/batch.h"

#include "base/log.h"

#define ARENA_BLOCK_BYTES (64 * KIB)

struct batch *batch_new(const char *inbox)
{
    struct batch *batch = g_new0(struct batch, 1);

    batch->inbox = inbox;
    batch->arena = g_string_chunk_new(ARENA_BLOCK_BYTES);
    batch->arrivals = g_array_new(false, false, sizeof(struct arrival));
    batch->infos = g_array_new(false, false, sizeof(struct input_info));
    return batch;
}

void batch_free(struct batch *batch)
{
    g_string_chunk_free(batch->arena);
    g_array_unref(batch->arrivals);
    g_array_unref(batch->infos);
    g_free(batch);
}

void batch_add(struct batch *batch, const struct arrival *arrival, struct input_info info,
               size_t bytes)
{
    if (batch_length(batch) == 0)
        batch->first_at_ms = clock_ms();
    g_array_append_vals(batch->arrivals, arrival, 1);
    g_array_append_val(batch->infos, info);
    batch->bytes += (int64_t)(bytes + sizeof *arrival);
}

void batch_add_empty(struct batch *batch, const char *container_id)
{
    struct input_info info = {.is_empty = true, .part = PART_LAST, .container_id = container_id};

    batch_add(batch, &(struct arrival){0}, info, 0);
}

/*
 * After the database rejects a write, fail if it rejects every message, which is an outage and not
 * an input's fault. Files and pipes need no check: their run reports each rejection, and can be
 * repeated.
 */
static bool check_no_outage(struct store *store, const struct settings *settings, GError **error)
{
    return !settings->from_source || store_probe(store, settings->inbox, false, NULL, error);
}

/*
 * The last resort: store the first unsettled input as a dead letter, after the database has
 * rejected it on its own.
 */
static bool store_as_letter(struct batch *batch, struct store *store,
                            const struct settings *settings, const char *refusal, GError **error)
{
    struct arrival letter = *batch_arrival(batch, batch->settled);
    struct input_info *info = batch_info(batch, batch->settled);
    g_autofree char *cause = g_strconcat("the database refused it: ", refusal, NULL);
    g_autoptr(GError) failure = NULL;

    quarantine_message(&letter, info->origin, cause, batch->arena);
    if (!store_accept(store, settings->inbox, &letter, 1, &failure)) {
        if (!error_is(failure, INBOX_ERROR_DATA))
            return error_pass(error, &failure);
        if (!check_no_outage(store, settings, error))
            return false;
        info->refused = true;
        log_error("refused", "%s, even as a dead letter", letter.fault);
    }
    info->fault = FAULT_OTHER;
    *batch_arrival(batch, batch->settled++) = letter;
    return true;
}

/* Store the next `count` inputs, in their order. */
static bool store_next(struct batch *batch, struct store *store, const struct settings *settings,
                       size_t count, bool is_split, GError **error)
{
    struct arrival *next = batch_arrival(batch, batch->settled);
    g_autoptr(GError) failure = NULL;

    if (store_accept(store, settings->inbox, next, count, &failure)) {
        batch->settled += count;
        return true;
    }
    if (!error_is(failure, INBOX_ERROR_DATA))
        return error_pass(error, &failure);
    if (!is_split && !check_no_outage(store, settings, error))
        return false;
    /* An outage may have ended just before that check, so even a lone input gets a second try. */
    if (count == 1)
        return is_split ? store_as_letter(batch, store, settings, failure->message, error)
                        : store_next(batch, store, settings, 1, true, error);
    if (!is_split) {
        batch->tally.counts[TALLY_BATCH_FALLBACK]++;
        log_warn("batch_fallback",
                 "the database rejected a batch of %zu, so it is being split to find the message "
                 "at fault: %s",
                 count, failure->message);
    }
    return store_next(batch, store, settings, count / 2, true, error) &&
           store_next(batch, store, settings, count - count / 2, true, error);
}

static bool is_to_be_stored(const struct input_info *info)
{
    return !info->refused && !info->is_empty;
}

bool batch_store(struct batch *batch, struct store *store, const struct settings *settings,
                 GError **error)
{
    while (batch->settled < batch_length(batch)) {
        size_t end = batch->settled;

        while (end < batch_length(batch) && is_to_be_stored(batch_info(batch, end)))
            end++;
        if (end == batch->settled)
            batch->settled++;
        else if (!store_next(batch, store, settings, end - batch->settled, false, error))
            return false;
    }
    return true;
}

enum receipt_outcome batch_outcome(const struct batch *batch, size_t i)
{
    const struct arrival *arrival = batch_arrival(batch, i);

    if (batch_info(batch, i)->refused)
        return RECEIPT_REFUSED;
    if (arrival->fault)
        return RECEIPT_QUARANTINED;
    return arrival->outcome == ARRIVAL_NEW ? RECEIPT_ACCEPTED : RECEIPT_DUPLICATE;
}

bool batch_is_conflict(const struct batch *batch, size_t i)
{
    enum arrival_outcome outcome = batch_arrival(batch, i)->outcome;

    return batch_outcome(batch, i) == RECEIPT_DUPLICATE &&
           (outcome == ARRIVAL_CONFLICT || outcome == ARRIVAL_CONFLICT_DROPPED);
}

void batch_append_receipt(GString *out, const struct batch *batch, size_t i)
{
    const struct message *message = &batch_arrival(batch, i)->message;
    const char *claimed_id = batch_info(batch, i)->claimed_id;
    struct receipt receipt = {
        .id = claimed_id ? claimed_id : message->id,
        .outcome = batch_outcome(batch, i),
        .is_conflict = batch_is_conflict(batch, i),
        .inbox = batch->inbox,
        .tenant = message->tenant,
        .seq = batch_info(batch, i)->refused ? 0 : message->seq,
    };

    receipt_append(out, &receipt);
}
