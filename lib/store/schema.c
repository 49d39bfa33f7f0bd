#include "store/schema.h"

#include "base/log.h"
#include "base/units.h"
#include "embedded.h"
#include "os/signals.h"
#include "store/connection.h"
#include "store/look.h"

#include <stdlib.h>

/* Raise it in each release that changes share/sql/code or share/sql/looks. */
#define CODE_REVISION 1

/* A released migration never changes. A new one needs a dump in tests/recovery as well. */
static const struct migration {
    const char *sql;
    int oldest_tools; /* the oldest version whose tools can still use the schema after it */
} migrations[] = {
    {migration_001, 1},
    {migration_002, 2},
};

#define VERSION ((int)G_N_ELEMENTS(migrations))

/* The schema that a database has. Every member is 0 before the first install. */
struct installed {
    int version;
    int revision;
    int oldest_tools;
};

/* An upgrade is one transaction. It fails with IB004 if another tool has upgraded first. */
static char *upgrade_script(const struct installed *from)
{
    GString *script = g_string_new(sql_install);

    g_string_append_printf(script,
                           "\nDO $$ BEGIN IF (SELECT (version, revision) <> (%d, %d) FROM (\n%s) v)"
                           "\nTHEN RAISE 'the schema is there already' USING ERRCODE = 'IB004';"
                           "\nEND IF; END $$;\n",
                           from->version, from->revision, sql_version);
    for (int i = from->version; i < VERSION; i++)
        g_string_append_printf(
            script,
            "\nINSERT INTO inbox.schema_version (version, oldest_tools) VALUES (%d, %d);\n\n%s",
            i + 1, migrations[i].oldest_tools, migrations[i].sql);
    g_string_append_printf(script, "\nSET LOCAL inbox.code_revision = %d;\n\n%s\n", CODE_REVISION,
                           sql_code);
    look_append_definitions(script);
    return g_string_free(g_string_append(script, "\nCOMMIT;\n"), false);
}

char *schema_install_script(void)
{
    return upgrade_script(&(struct installed){0});
}

static int column(const PGresult *result, int number)
{
    return (int)strtol(PQgetvalue(result, 0, number), NULL, 10);
}

static bool is_true(const PGresult *result, int number)
{
    return *PQgetvalue(result, 0, number) == 't';
}

static bool refuse_role(const struct store *store, const char *why, GError **error)
{
    return error_set(error, INBOX_ERROR_SETUP,
                     "%s: the tools must run as the role that owns the tables of the schema inbox, "
                     "or as a member of it%s",
                     why,
                     store->reads_only
                         ? "; for read-only commands, another role needs USAGE on the "
                           "schema and SELECT on inbox.messages, after the owner has "
                           "run inbox-ctl migrate"
                         : "");
}

static bool check_role(struct store *store, bool may_write, bool may_read, GError **error)
{
    store->may_only_read = !may_write;
    if (may_write)
        return true;
    if (!may_read)
        return refuse_role(store, "permission denied", error);
    return store->reads_only || connection_refuse_change(store, error);
}

static bool read_installed(struct store *store, struct installed *installed, GError **error)
{
    g_autoptr(PGresult) result = NULL;
    g_autoptr(GError) cause = NULL;

    *installed = (struct installed){0};
    if (!connection_run(store, sql_version, &result, &cause)) {
        if (result_has_state(result, "42501"))
            return refuse_role(store, cause->message, error);
        return result_has_state(result, "42P01") || error_pass(error, &cause);
    }
    *installed = (struct installed){column(result, 0), column(result, 1), column(result, 2)};
    /* A pooler reports a made-up pid at login, which differs from the backend's. */
    store->direct = column(result, 3) == PQbackendPID(store->connection);
    store->too_new = installed->oldest_tools > VERSION;
    if (!store->too_new)
        return check_role(store, is_true(result, 4), is_true(result, 5), error);
    return error_set(error, INBOX_ERROR_SETUP,
                     "the database's schema is version %d, too new for these tools, which know "
                     "version %d: upgrade the tools",
                     installed->version, VERSION);
}

static bool is_current(const struct installed *installed)
{
    return installed->version > VERSION ||
           (installed->version == VERSION && installed->revision >= CODE_REVISION);
}

static bool wait_for_tables(int tries, GError **error)
{
    if (tries == 1)
        log_warn("upgrade_waits", "another session is using the tables of the schema inbox; the "
                                  "upgrade tries again until they are free");
    return signals_sleep(MIN(reconnect_delay_ms(tries), 1000)) ||
           error_set(error, INBOX_ERROR_UNAVAILABLE, "stopped before the schema was upgraded");
}

/* True if the schema was upgraded, or if the caller should read its version and try again. */
static bool try_upgrade(struct store *store, const struct installed *from, int tries,
                        GError **error)
{
    g_autofree char *script = upgrade_script(from);
    g_autoptr(PGresult) result = NULL;
    g_autoptr(PGresult) rollback = NULL;
    g_autoptr(GError) cause = NULL;
    int64_t deadline_ms = store->deadline_ms;
    bool done;

    store->deadline_ms = 0;
    done = connection_run(store, script, &result, &cause);
    store->deadline_ms = deadline_ms;
    if (done) {
        log_info("schema_migrated",
                 "installed version %d of the schema, and revision %d of its code", VERSION,
                 CODE_REVISION);
        return true;
    }
    if (store->connection && !connection_run(store, "ROLLBACK", &rollback, error))
        return false;
    if (store->connection && result_has_state(result, "IB004"))
        return true;
    if (store->connection &&
        (result_has_state(result, "55P03") || result_has_state(result, "40P01")))
        return wait_for_tables(tries, error);
    g_prefix_error(&cause, "cannot install version %d of the schema inbox: ", VERSION);
    return error_pass(error, &cause);
}

bool schema_ensure(struct store *store, GError **error)
{
    struct installed installed;

    for (int tries = 1; read_installed(store, &installed, error); tries++) {
        store->has_schema = is_current(&installed);
        if (store->has_schema || (store->reads_only && installed.version == 0))
            return true;
        if (store->reads_only)
            return error_set(error, INBOX_ERROR_SETUP,
                             "the database's schema is older than these tools, and a read-only "
                             "command does not upgrade it: stop the older tools, and run "
                             "inbox-ctl migrate");
        if (!try_upgrade(store, &installed, tries, error))
            break;
    }
    return false;
}
