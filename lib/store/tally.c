#include "store/tally.h"

#include "store/query.h"

const int64_t tally_bucket_ms[TALLY_BUCKETS] = {1,   5,    10,   25,   50,    100,   250,
                                                500, 1000, 2500, 5000, 10000, 60000, 600000};

static const char *const names[TALLY_REFUSED] = {
    [TALLY_BATCH_FALLBACK] = "batch_fallback",
    [TALLY_BATCH_FLUSH_FAILED] = "batch_flush_failed",
    [TALLY_ACK_FAILED_AFTER_ACCEPT] = "ack_failed_after_accept",
    [TALLY_PASSES] = "passes",
    [TALLY_LOOP_ERRORS] = "loop_errors",
    [TALLY_LEASES_ACQUIRED] = "leases_acquired",
    [TALLY_PERSIST_REJECTED] = "persist_rejected",
    [TALLY_PERSIST_FAILED] = "persist_failed",
};

void tally_observe(struct tally *tally, int64_t duration_us)
{
    int bucket = 0;

    while (bucket < TALLY_BUCKETS && duration_us > tally_bucket_ms[bucket] * 1000)
        bucket++;
    if (bucket < TALLY_BUCKETS)
        tally->buckets[bucket]++;
    tally->duration_count++;
    tally->duration_sum_us += duration_us;
}

void tally_move(struct tally *to, struct tally *from)
{
    for (int i = 0; i < TALLY_COUNTERS; i++)
        to->counts[i] += from->counts[i];
    for (int i = 0; i < TALLY_BUCKETS; i++)
        to->buckets[i] += from->buckets[i];
    to->duration_count += from->duration_count;
    to->duration_sum_us += from->duration_sum_us;
    *from = (struct tally){0};
}

static void append_count(GString *json, const char *name, int64_t count)
{
    if (count)
        g_string_append_printf(json, "%c\"%s\":%" G_GINT64_FORMAT, json->len ? ',' : '{', name,
                               count);
}

char *tally_format(const struct tally *tally)
{
    GString *json = g_string_new(NULL);

    for (int i = 0; i < TALLY_COUNTERS; i++)
        append_count(json, i < TALLY_REFUSED ? names[i] : refusal_names[i - TALLY_REFUSED],
                     tally->counts[i]);
    for (int i = 0; i < TALLY_BUCKETS; i++) {
        char name[32];

        g_snprintf(name, sizeof name, "duration_le_%" G_GINT64_FORMAT, tally_bucket_ms[i]);
        append_count(json, name, tally->buckets[i]);
    }
    append_count(json, "duration_count", tally->duration_count);
    append_count(json, "duration_sum_us", tally->duration_sum_us);
    if (json->len == 0)
        return g_string_free(json, true);
    return g_string_free(g_string_append_c(json, '}'), false);
}

static bool has_refusals(const struct tally *tally)
{
    int64_t count = 0;

    for (int reason = 0; reason < REFUSAL_REASONS; reason++)
        count += tally->counts[TALLY_REFUSED + reason];
    return count;
}

bool store_count(struct store *store, const char *inbox, struct tally *tally, GError **error)
{
    g_auto(query_t) query = {.sql = has_refusals(tally)
                                        ? "SELECT inbox.count($1, $2), inbox.check_in($1, true)"
                                        : "SELECT inbox.count($1, $2)"};
    g_autofree char *counts = tally_format(tally);

    query_add_text(&query, inbox);
    query_add_text(&query, counts);
    if (counts && !query_run(store, &query, error))
        return false;
    *tally = (struct tally){0};
    return true;
}
