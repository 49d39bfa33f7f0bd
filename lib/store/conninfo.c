#include "store/conninfo.h"

#include <libpq-fe.h>
#include <string.h>

static bool is_url(const char *db)
{
    return g_str_has_prefix(db, "postgresql://") || g_str_has_prefix(db, "postgres://");
}

/*
 * libpq ends a URL's password at the first @, and looks for the @ only before the first slash. So
 * if a password contains @ or /, the rest of it would be taken for the host, the port or the
 * database.
 */
static bool splits_password(const char *url)
{
    const char *authority = strstr(url, "://") + 3;
    size_t first = strcspn(authority, "@/");
    const char *rest = authority + first + (authority[first] == '@');

    return memchr(authority, ':', first) && memchr(rest, '@', strcspn(rest, "?"));
}

/* A string with neither = nor :// is a database's name, unless it is a URL without its scheme. */
static bool is_readable(const char *db)
{
    PQconninfoOption *options;

    if (!strchr(db, '=') && !strstr(db, "://"))
        return !strchr(db, ':') || !strchr(db, '@');
    options = PQconninfoParse(db, NULL);
    PQconninfoFree(options);
    return options;
}

bool conninfo_check(const char *db, GError **error)
{
    if (is_url(db) && splits_password(db))
        return error_set(
            error, INBOX_ERROR_USAGE,
            "the database's URL is ambiguous: in a password or a name, write / as %%2F "
            "and @ as %%40");
    return is_readable(db) ||
           error_set(error, INBOX_ERROR_USAGE,
                     "the database's connection string is invalid: write "
                     "postgresql://USER@HOST/NAME, or 'host=HOST dbname=NAME', or local");
}
