#include "store/look.h"

#include "embedded.h"

#include <string.h>

static const struct embedded_look *find(const char *sql)
{
    for (const struct embedded_look *look = embedded_looks; look->name; look++) {
        if (look->sql == sql)
            return look;
    }
    return NULL;
}

/* The name has a digest of the SQL, so a tool never calls another release's version of the look. */
static char *function_name(const struct embedded_look *look)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, look->sql, -1);

    return g_strdup_printf("look_%s_%.8s", look->name, digest);
}

void look_append_definitions(GString *script)
{
    g_string_append(script, "DO $looks$ BEGIN\n");
    for (const struct embedded_look *look = embedded_looks; look->name; look++) {
        g_autofree char *name = function_name(look);

        g_string_append_printf(script, "PERFORM inbox.define_look('%s', $look$\n%s$look$);\n", name,
                               look->sql);
    }
    g_string_append(script, "END $looks$;\n");
}

bool look_exists(const char *sql)
{
    return find(sql);
}

char *look_call(const char *sql, int parameters)
{
    g_autofree char *name = function_name(find(sql));
    GString *call = g_string_new(NULL);

    g_string_printf(call, "SELECT inbox.%s(", name);
    for (int i = 1; i <= parameters; i++)
        g_string_append_printf(call, "%s$%d", i > 1 ? ", " : "", i);
    return g_string_free(g_string_append_c(call, ')'), false);
}

static int take_integer(char **at)
{
    gint32 value;

    memcpy(&value, *at, sizeof value);
    *at += sizeof value;
    return GINT32_FROM_BE(value);
}

static void need_memory(bool succeeded)
{
    if (!succeeded)
        g_error("out of memory for a result");
}

/* A record is the number of its columns, and for each a type, a length (-1 for NULL) and bytes. */
static void unpack_row(PGresult *rows, int row, char *record)
{
    int columns = take_integer(&record);

    if (row == 0) {
        g_autofree PGresAttDesc *untyped = g_new0(PGresAttDesc, columns);

        need_memory(PQsetResultAttrs(rows, columns, untyped));
    }
    for (int column = 0; column < columns; column++) {
        int length;

        record += sizeof(Oid);
        length = take_integer(&record);
        need_memory(PQsetvalue(rows, row, column, record, length));
        record += MAX(length, 0);
    }
}

void look_unpack(PGresult **result)
{
    PGresult *rows = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);

    need_memory(rows);
    for (int row = 0; row < PQntuples(*result); row++)
        unpack_row(rows, row, PQgetvalue(*result, row, 0));
    PQclear(*result);
    *result = rows;
}
