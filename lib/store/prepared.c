#include "store/prepared.h"

#include "store/connection.h"

/* For a statement that runs only this often, preparing would just cost a round trip. */
#define RUNS_UNPREPARED 2

/* Return the entry for `sql`, or else the first free entry. */
static struct prepared *find(struct store *store, const char *sql)
{
    struct prepared *entry = store->prepared;

    while (entry->sql && entry->sql != sql)
        entry++;
    g_assert(entry < store->prepared + STORE_MAX_PREPARED - 1);
    return entry;
}

bool prepared_count_run(struct store *store, const char *sql, GError **error)
{
    struct prepared *entry = find(store, sql);
    g_autoptr(PGresult) result = NULL;

    entry->sql = sql;
    if (!store->direct || *entry->name || entry->runs++ < RUNS_UNPREPARED)
        return true;
    g_snprintf(entry->name, sizeof entry->name, "s%d", (int)(entry - store->prepared));
    if (!PQsendPrepare(store->connection, entry->name, sql, 0, NULL))
        return connection_fail(store, error);
    if (connection_finish(store, &result, error))
        return true;
    connection_close(store);
    return false;
}

const char *prepared_name(struct store *store, const char *sql)
{
    const struct prepared *entry = find(store, sql);

    return *entry->name ? entry->name : NULL;
}
