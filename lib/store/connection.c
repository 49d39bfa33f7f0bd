#include "store/connection.h"

#include "base/log.h"
#include "base/units.h"
#include "os/program.h"
#include "store/conninfo.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* The server gets this long to report its own timeout before we treat it as unreachable. */
#define SLACK_MS 1000

/*
 * The server sends a long result 8 KiB at a time, and waking us for each piece would slow it down.
 * So after this many reads we sleep briefly between reads, and let the pieces pile up.
 */
#define BULK_READS 4
#define NAP_US 200

#define LOST "lost the database"

/* libpq's messages run over several lines. */
static char *one_line(const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return g_strchomp(g_strjoinv(" ", lines));
}

static char *local_conninfo(GError **error)
{
    g_autofree char *tool = program_find_tool("inbox-db");
    char *argv[] = {tool, "url", "--start", NULL};
    g_autofree char *url = NULL;
    g_autofree char *complaint = NULL;
    g_autofree char *why = NULL;
    int status;

    if (tool && g_spawn_sync(NULL, argv, NULL, 0, NULL, NULL, &url, &complaint, &status, NULL) &&
        status == 0)
        return g_strchomp(g_steal_pointer(&url));
    why = one_line(complaint ? complaint : "inbox-db is not installed");
    error_set(error,
              complaint && WEXITSTATUS(status) == 69 ? INBOX_ERROR_UNAVAILABLE : INBOX_ERROR_SETUP,
              "cannot start the local database: %s", why);
    return NULL;
}

static void on_notice(G_GNUC_UNUSED void *unused, const PGresult *notice)
{
    g_autofree char *line = one_line(PQresultErrorMessage(notice));

    if (result_has_state(notice, "IB003"))
        log_warn("sequence_mended", "%s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
    else
        log_info("database_notice", "%s", line);
}

static const char *unless_set(const char *variable, const char *value)
{
    return g_getenv(variable) ? NULL : value;
}

static PGconn *connect_to(const char *db, const char *kind)
{
    /* What comes before dbname is a default, which the connection string may override. */
    const char *names[] = {"fallback_application_name",
                           "connect_timeout",
                           "target_session_attrs",
                           "keepalives_idle",
                           "keepalives_interval",
                           "keepalives_count",
                           "dbname",
                           "client_encoding",
                           NULL};
    const char *values[] = {program_invocation_short_name,
                            unless_set("PGCONNECT_TIMEOUT", "4"),
                            unless_set("PGTARGETSESSIONATTRS", kind),
                            "15",
                            "5",
                            "3",
                            db,
                            "UTF8",
                            NULL};

    return PQconnectdbParams(names, values, true);
}

/* A standby will do for reading, but prefer the primary if it is among the hosts: it never lags. */
static PGconn *connect_to_read(const char *db)
{
    PGconn *any = connect_to(db, "any");
    PGconn *primary;

    if (g_strcmp0(PQparameterStatus(any, "in_hot_standby"), "on") != 0)
        return any;
    primary = connect_to(db, "primary");
    if (PQstatus(primary) != CONNECTION_OK) {
        PQfinish(primary);
        return any;
    }
    PQfinish(any);
    return primary;
}

static bool check_server(const PGconn *connection, GError **error)
{
    const char *encoding = PQparameterStatus(connection, "server_encoding");

    if (PQserverVersion(connection) < 140000)
        return error_set(error, INBOX_ERROR_SETUP,
                         "PostgreSQL %s is too old: 14 or later is needed",
                         PQparameterStatus(connection, "server_version"));
    if (encoding && !g_str_equal(encoding, "UTF8") && !g_str_equal(encoding, "SQL_ASCII"))
        return error_set(error, INBOX_ERROR_SETUP,
                         "the database's encoding is %s, which cannot hold every message: "
                         "create one with ENCODING 'UTF8'",
                         encoding);
    return true;
}

static bool refuse(struct store *store, GError **error)
{
    g_autofree char *why = one_line(PQerrorMessage(store->connection));
    bool nothing_set =
        !store->db && !g_getenv("PGHOST") && !g_getenv("PGSERVICE") && !g_getenv("PGDATABASE");

    connection_close(store);
    return error_set(error, INBOX_ERROR_UNAVAILABLE, "cannot connect to the database: %s%s", why,
                     nothing_set ? " (name a database with --db or INBOX_DB, or set "
                                   "INBOX_DB=local for a private one)"
                                 : "");
}

bool connection_open(struct store *store, GError **error)
{
    g_autofree char *local = NULL;
    const char *db;

    if (g_strcmp0(store->db, "local") == 0) {
        local = local_conninfo(error);
        if (!local)
            return false;
    } else if (store->db && !conninfo_check(store->db, error)) {
        return false;
    }
    db = local ? local : store->db;
    store->connection = store->reads_only ? connect_to_read(db) : connect_to(db, "read-write");
    if (PQstatus(store->connection) != CONNECTION_OK)
        return refuse(store, error);
    PQsetNoticeReceiver(store->connection, on_notice, NULL);
    PQsetnonblocking(store->connection, true);
    if (check_server(store->connection, error))
        return true;
    connection_close(store);
    return false;
}

void connection_close(struct store *store)
{
    g_clear_pointer(&store->connection, PQfinish);
    store->listening = store->has_schema = store->may_only_read = false;
    memset(store->prepared, 0, sizeof store->prepared);
}

/*
 * Close with a TCP reset, which the server sees at once. An orderly close would wait behind the
 * data that the server has yet to read.
 */
static bool give_up(struct store *store, const char *what, const char *why, GError **error)
{
    (void)setsockopt(PQsocket(store->connection), SOL_SOCKET, SO_LINGER,
                     &(struct linger){.l_onoff = true}, sizeof(struct linger));
    connection_close(store);
    return error_set(error, INBOX_ERROR_UNAVAILABLE, "%s: %s", what, why);
}

bool connection_fail(struct store *store, GError **error)
{
    g_autofree char *why = one_line(PQerrorMessage(store->connection));

    return give_up(store, LOST, why, error);
}

/*
 * The server may hold back its answers until a pipeline ends, and each repeat of a statement in the
 * pipeline is allowed the whole deadline.
 */
static int longest_silence_ms(const struct store *store)
{
    if (!store->deadline_ms)
        return -1;
    return (int)MIN(store->deadline_ms * (1 + store->repeats) + SLACK_MS, G_MAXINT);
}

static bool await(struct store *store, bool writing, bool in_bulk, GError **error)
{
    struct pollfd fds[] = {
        {.fd = PQsocket(store->connection), .events = writing ? POLLIN | POLLOUT : POLLIN},
        {.fd = store->interrupt_fd, .events = POLLIN},
    };

    if (in_bulk && !writing && poll(fds, G_N_ELEMENTS(fds), 0) == 0)
        g_usleep(NAP_US);
    if (poll(fds, G_N_ELEMENTS(fds), longest_silence_ms(store)) == 0)
        return give_up(store, LOST, "it stopped answering", error);
    if (fds[1].revents)
        return give_up(store, LOST, "interrupted", error);
    return PQconsumeInput(store->connection) || connection_fail(store, error);
}

bool connection_next(struct store *store, PGresult **result, GError **error)
{
    for (int reads = 0;; reads++) {
        int unsent = PQflush(store->connection);

        if (unsent < 0)
            return connection_fail(store, error);
        if (!PQisBusy(store->connection))
            break;
        if (!await(store, unsent, reads >= BULK_READS, error))
            return false;
    }
    *result = PQgetResult(store->connection);
    return true;
}

bool result_has_state(const PGresult *result, const char *prefix)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    return state && g_str_has_prefix(state, prefix);
}

/* The first prefix that matches a SQLSTATE applies. Any other error needs an operator to fix it. */
static const struct meaning {
    const char *prefix;
    enum inbox_error code;
    /* Set if the server is at fault, not the statement, so that another connection may work. */
    const char *server_fault;
} meanings[] = {
    {"08", INBOX_ERROR_UNAVAILABLE, LOST},
    {"57P", INBOX_ERROR_UNAVAILABLE, LOST},
    {"25006", INBOX_ERROR_UNAVAILABLE, "the database is read-only"},
    {"25P", INBOX_ERROR_UNAVAILABLE, LOST},
    {"53", INBOX_ERROR_UNAVAILABLE, LOST},
    {"58", INBOX_ERROR_UNAVAILABLE, LOST},
    {"40", INBOX_ERROR_UNAVAILABLE, NULL},
    {"55P03", INBOX_ERROR_UNAVAILABLE, NULL},
    {"57", INBOX_ERROR_UNAVAILABLE, NULL},
    {"IB001", INBOX_ERROR_FENCED, NULL},
    {"IB002", INBOX_ERROR_NOT_FOUND, NULL},
    {"IB005", INBOX_ERROR_USAGE, NULL},
    {"22", INBOX_ERROR_DATA, NULL},
    {"23", INBOX_ERROR_DATA, NULL},
    {"54", INBOX_ERROR_DATA, NULL},
    {"P0", INBOX_ERROR_DATA, NULL},
    {"", INBOX_ERROR_SETUP, NULL},
};

/*
 * Some poolers report any trouble of their own as an internal error (XX000). The user's statement
 * may raise a real one, but then the error names a source file of the server, as a pooler's does
 * not.
 */
static bool is_passing_fault(const PGresult *result, bool foreign)
{
    return result_has_state(result, "XX000") &&
           !(foreign && PQresultErrorField(result, PG_DIAG_SOURCE_FILE));
}

static bool misses_object(const PGresult *result)
{
    const char *source = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);

    /* A denial by a row security policy or by a routine's RAISE may concern only this message. */
    if (result_has_state(result, "42501"))
        return g_strcmp0(source, "ExecWithCheckOptions") != 0 &&
               g_strcmp0(source, "exec_stmt_raise") != 0;
    return result_has_state(result, "42P01") || result_has_state(result, "42703") ||
           result_has_state(result, "42883") || result_has_state(result, "3F000");
}

bool connection_refuse_change(const struct store *store, GError **error)
{
    return error_set(
        error, INBOX_ERROR_SETUP,
        "permission denied: the role \"%s\" may only read; to change anything, use the "
        "role that owns the tables of the schema inbox, or a member of it",
        PQuser(store->connection));
}

bool connection_explain(struct store *store, const PGresult *result, bool foreign, GError **error)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const struct meaning *meaning = meanings;

    store->missed_object = misses_object(result);
    if (!state)
        return give_up(store, LOST, "the connection was closed", error);
    if (is_passing_fault(result, foreign))
        return give_up(store, LOST, message, error);
    while (!g_str_has_prefix(state, meaning->prefix))
        meaning++;
    if (meaning->server_fault)
        return give_up(store, meaning->server_fault, message, error);
    if (g_str_has_prefix(meaning->prefix, "IB"))
        return error_set(error, foreign ? INBOX_ERROR_DATA : meaning->code, "%s", message);
    return error_set(error, foreign ? INBOX_ERROR_DATA : meaning->code, "%s%s (SQLSTATE %s)",
                     foreign ? "" : "the database said: ", message, state);
}

bool connection_finish(struct store *store, PGresult **result, GError **error)
{
    PGresult *next = NULL;

    *result = NULL;
    while (connection_next(store, &next, error)) {
        if (!next)
            return PQresultStatus(*result) != PGRES_FATAL_ERROR ||
                   connection_explain(store, *result, false, error);
        PQclear(*result);
        *result = next;
    }
    return false;
}

bool connection_run(struct store *store, const char *script, PGresult **result, GError **error)
{
    *result = NULL;
    return PQsendQuery(store->connection, script) ? connection_finish(store, result, error)
                                                  : connection_fail(store, error);
}
