#include "store/store.h"

#include "store/connection.h"
#include "store/schema.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct store *store_new(const char *db)
{
    struct store *store = g_new0(struct store, 1);

    store->db = g_strdup(db);
    store->deadline_ms = STORE_DEFAULT_DEADLINE_MS;
    store->interrupt_fd = eventfd(0, EFD_CLOEXEC);
    return store;
}

struct store *store_new_reader(const char *db)
{
    struct store *store = store_new(db);

    store->reads_only = true;
    return store;
}

void store_free(struct store *store)
{
    connection_close(store);
    close(store->interrupt_fd);
    g_free(store->db);
    g_free(store);
}

/* Notice if the server closed the connection while we were idle, so the next call can reconnect. */
static bool is_usable(PGconn *connection)
{
    struct pollfd news = {.fd = PQsocket(connection), .events = POLLIN};

    while (poll(&news, 1, 0) > 0) {
        if (!PQconsumeInput(connection))
            return false;
    }
    return PQstatus(connection) == CONNECTION_OK;
}

bool store_connect(struct store *store, GError **error)
{
    struct pollfd interrupt = {.fd = store->interrupt_fd, .events = POLLIN};
    g_autoptr(GError) cause = NULL;

    if (poll(&interrupt, 1, 0) > 0)
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "interrupted");
    if (store->connection && !is_usable(store->connection))
        connection_close(store);
    if (store->connection && store->has_schema)
        return true;
    if ((store->connection || connection_open(store, &cause)) && schema_ensure(store, &cause))
        return true;
    connection_close(store);
    if (store->outlasts && !store->too_new && error_is(cause, INBOX_ERROR_SETUP))
        cause->code = INBOX_ERROR_UNAVAILABLE;
    return error_pass(error, &cause);
}

bool store_has_schema(const struct store *store)
{
    return store->has_schema;
}

char *store_describe(const struct store *store)
{
    return g_strdup_printf("the database \"%s\" at %s, port %s", PQdb(store->connection),
                           PQhost(store->connection), PQport(store->connection));
}

void store_outlast(struct store *store)
{
    store->outlasts = true;
}

bool store_is_connected(const struct store *store)
{
    return store->connection;
}

bool store_missed_object(const struct store *store)
{
    return store->missed_object;
}

void store_set_deadline(struct store *store, int64_t ms)
{
    store->deadline_ms = MIN(ms, G_MAXINT);
}

void store_interrupt(struct store *store)
{
    eventfd_write(store->interrupt_fd, 1);
}
