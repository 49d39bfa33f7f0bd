#include "store/lease.h"

#include "embedded.h"
#include "store/batch.h"

#include <stdlib.h>
#include <unistd.h>

bool store_join(struct store *store, const struct worker_identity *worker, GError **error)
{
    /*
     * This commit need not wait for the disk. Nothing depends on it until a later commit, which
     * flushes this one too.
     */
    g_auto(query_t) query = {.sql = "SELECT inbox.join($1, $2, $3, $4, $5, $6, $7, $8), "
                                    "set_config('synchronous_commit', 'off', true)"};

    query_add_text(&query, worker->id);
    query_add_text(&query, worker->inbox);
    query_add_text(&query, worker->tenant);
    query_add_text(&query, g_get_host_name());
    query_add_integer(&query, getpid());
    query_add_integer(&query, worker->lease_ms);
    query_add_integer(&query, worker->max_attempts);
    query_add_bool(&query, worker->hold_key);
    return query_run(store, &query, error);
}

/* Read a column that has a name in each row. Returns NULL if the only row has no name. */
static char **read_names(const struct query *query, int column)
{
    char **names = NULL;

    for (int i = 0; i < query_rows(query); i++) {
        struct row row = {query->result, i, column};
        const char *name = row_text(&row);

        if (!name)
            break;
        names = names ? names : g_new0(char *, query_rows(query) + 1);
        names[i] = g_strdup(name);
    }
    return names;
}

static void read_renewal(const struct query *query, struct renewal *renewal)
{
    struct row row = query_row(query, 0);

    renewal->state = run_state_parse(row_text(&row));
    renewal->limits_revision = row_integer(&row);
    renewal->has_retention = row_bool(&row);
    renewal->is_held = row_bool(&row);
    renewal->place.ahead = row_integer(&row);
    renewal->place.others = row_integer(&row);
    renewal->held_tenants = read_names(query, row.column);
}

static GArray *read_called_off(const struct query *query)
{
    GArray *all = query_rows(query) ? g_array_new(false, false, sizeof(struct called_off)) : NULL;

    for (int i = 0; i < query_rows(query); i++) {
        struct row row = query_row(query, i);
        struct called_off one = {.seq = row_integer(&row)};

        one.serial = row_integer(&row);
        g_array_append_val(all, one);
    }
    return all;
}

bool store_renew(struct store *store, const struct worker_identity *worker, struct renewal *renewal,
                 GError **error)
{
    struct query queries[2] = {{.sql = sql_renew},
                               {.sql = "SELECT o_seq, o_serial FROM inbox.called_off($1)"}};
    bool renewed;

    query_add_text(&queries[0], worker->id);
    query_add_integer(&queries[0], worker->lease_ms);
    query_add_text(&queries[1], worker->id);
    renewed = query_run_all(store, queries, G_N_ELEMENTS(queries), error);
    if (renewed) {
        read_renewal(&queries[0], renewal);
        renewal->called_off = read_called_off(&queries[1]);
    }
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return renewed;
}

void renewal_clear(struct renewal *renewal)
{
    g_clear_pointer(&renewal->held_tenants, g_strfreev);
    g_clear_pointer(&renewal->called_off, g_array_unref);
}

bool store_leave(struct store *store, const struct worker_identity *worker, struct tally *tally,
                 bool lost_messages, GError **error)
{
    struct query queries[2] = {{.sql = "SELECT inbox.leave($1, $2, $3, $4)"}};
    bool left;

    query_add_text(&queries[0], worker->id);
    query_add_text(&queries[0], worker->inbox);
    query_take_text(&queries[0], tally_format(tally));
    query_add_bool(&queries[0], lost_messages);
    batch_wake_query(&queries[1], worker->inbox);
    left = query_run_all(store, queries, lost_messages ? 2 : 1, error);
    if (left)
        *tally = (struct tally){0};
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return left;
}

static int compare_leased(const void *left, const void *right)
{
    const struct message *a = &((const struct leased *)left)->message;
    const struct message *b = &((const struct leased *)right)->message;

    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->seq < b->seq ? -1 : a->seq > b->seq;
}

static void read_messages(struct lease *lease, struct query *fetch, const char *inbox,
                          bool is_capped)
{
    bool sorted = true;

    lease->count = (size_t)query_rows(fetch);
    lease->messages = g_new(struct leased, lease->count);
    for (size_t i = 0; i < lease->count; i++) {
        struct leased *leased = &lease->messages[i];
        struct row row = query_row(fetch, (int)i);

        row_message(&row, &leased->message);
        leased->message.inbox = inbox;
        leased->message.attempt = (int32_t)row_integer(&row) + 1;
        leased->failures = (int32_t)row_integer(&row);
        leased->suspicion = (int32_t)row_integer(&row);
        leased->cohort = row_integer(&row);
        leased->holds_in_vain = row_bool(&row);
        leased->is_capped = is_capped;
        sorted = sorted && (i == 0 || compare_leased(leased - 1, leased) < 0);
    }
    if (!sorted)
        qsort(lease->messages, lease->count, sizeof *lease->messages, compare_leased);
    lease->text = g_steal_pointer(&fetch->result);
}

static void mark_capped(struct lease *lease, char **tenants)
{
    g_autoptr(GHashTable) capped = g_hash_table_new(g_str_hash, g_str_equal);

    for (; *tenants; tenants++)
        g_hash_table_add(capped, *tenants);
    for (size_t i = 0; i < lease->count; i++) {
        const char *tenant = lease->messages[i].message.tenant;

        lease->messages[i].is_capped |= g_hash_table_contains(capped, tenant ? tenant : "");
    }
}

static struct lease *read_lease(struct query *queries, const char *inbox, int64_t serial)
{
    struct lease *lease = g_new0(struct lease, 1);
    struct row row = query_row(&queries[0], 0);
    g_auto(GStrv) capped = NULL;

    lease->serial = serial;
    lease->state = run_state_parse(row_text(&row));
    lease->limits_revision = row_integer(&row);
    lease->has_retention = row_bool(&row);
    lease->asked_us = row_time_us(&row);
    lease->wait_ms = row_integer(&row);
    lease->solo = row_bool(&row);
    lease->passed_suspect = row_bool(&row);
    lease->is_held = row_bool(&row);
    lease->is_limited = row_bool(&row);
    lease->rate_ms = row_integer(&row);
    read_messages(lease, &queries[1], inbox, row_bool(&row));
    capped = read_names(&queries[0], row.column);
    if (capped)
        mark_capped(lease, capped);
    return lease;
}

struct lease *store_lease(struct store *store, const struct worker_identity *worker,
                          const struct lease_request *request, GError **error)
{
    /*
     * The lease commits before its messages are read. So a worker that stalls while reading them
     * holds no lock, and if a message kills the worker on arrival, the database knows that the
     * worker held it.
     */
    struct query queries[2] = {
        {.sql = sql_lease, .frequent = true},
        {.sql = sql_fetch, .apart = true, .indexed = true, .bulky = true, .frequent = true},
    };
    struct lease *lease = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        query_add_text(&queries[i], worker->id);
        query_add_integer(&queries[i], request->serial);
    }
    query_add_text(&queries[0], worker->inbox);
    query_add_text(&queries[0], worker->tenant);
    query_add_text(&queries[0], worker->run);
    query_add_bool(&queries[0], request->idle);
    query_add_integer(&queries[0], request->count);
    query_add_integer(&queries[0], request->bytes);
    query_add_integer(&queries[0], request->at_once);
    query_add_integer(&queries[0], request->turn);
    query_add_integer(&queries[0], request->key_run);
    if (query_run_all(store, queries, G_N_ELEMENTS(queries), error))
        lease = read_lease(queries, worker->inbox, request->serial);
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return lease;
}

struct lease *store_hand_over(struct store *store, const struct worker_identity *worker,
                              const struct handover *handover, struct tally *tally, GError **error)
{
    g_auto(query_t) query = {.sql = sql_hand_over, .indexed = true, .frequent = true};
    struct lease *lease;
    struct row row;

    query_add_text(&query, worker->id);
    query_add_integer(&query, handover->serial);
    query_add_text(&query, worker->inbox);
    query_add_text(&query, handover->done->tenant ? handover->done->tenant : "");
    query_add_text(&query, handover->done->key);
    query_add_integer(&query, handover->done->seq);
    query_add_integer(&query, handover->done_serial);
    query_take_text(&query, tally_format(tally));
    if (!query_run(store, &query, error) || query_rows(&query) == 0)
        return NULL;
    *tally = (struct tally){0};
    row = query_row(&query, 0);
    lease = g_new(struct lease, 1);
    *lease = (struct lease){handover->serial, g_new0(struct leased, 1), 1, RUN_RUNNING,
                            .wait_ms = handover->wait_ms};
    lease->limits_revision = row_integer(&row);
    lease->has_retention = row_bool(&row);
    lease->asked_us = row_time_us(&row);
    row_message(&row, &lease->messages->message);
    lease->messages->message.inbox = worker->inbox;
    lease->messages->message.attempt = 1;
    lease->text = g_steal_pointer(&query.result);
    return lease;
}

void lease_free(struct lease *lease)
{
    PQclear(lease->text);
    g_free(lease->messages);
    g_free(lease);
}

bool store_void_lease(struct store *store, const struct worker_identity *worker, int64_t serial,
                      GError **error)
{
    g_auto(query_t) query = {.sql = "SELECT inbox.void_lease($1, $2)"};

    query_add_text(&query, worker->id);
    query_add_integer(&query, serial);
    return query_run(store, &query, error);
}
