/* A broker's URL, taken apart. Errors are INBOX_ERROR_USAGE, and never quote a password. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Declare it `g_auto(url_t) url = {0};`. All its text is decoded. */
typedef struct url {
    char *scheme;
    char *user;     /* NULL if there is none */
    char *password; /* NULL if there is none */
    char *hosts;    /* as written, with ports and commas; may be empty */
    char *path;     /* without its first slash; may be empty */
    char *target;   /* replaces `path` for http and https: the path and query, not decoded */
    GHashTable *parameters;
    GHashTable *unquotable; /* private: name to position, for parameters that may be secret */
} url_t;

/* Whether the scheme of the URL `text` is http or https. */
bool url_is_web(const char *text);

/*
 * For http and https, the query belongs to the server, and our parameters follow a #. For other
 * schemes a # is an ordinary character, because routing patterns use it.
 */
bool url_parse(struct url *url, const char *text, GError **error);

/*
 * Call before naming an unknown parameter in an error. An unescaped ? or & in a password turns the
 * rest of the password into parameters. If `name` may be one of those, this returns false and sets
 * an error that does not quote it.
 */
bool url_may_quote(const struct url *url, const char *name, GError **error);

/* Whether each parameter is in one of two lists, which end with NULL. */
bool url_check_parameters(const struct url *url, const char *const *own, const char *const *common,
                          GError **error);

/* Split HOST[:PORT]. `port` keeps its value if there is none; the caller frees `host`. */
bool url_split_host(const char *text, char **host, int *port, GError **error);

/* The URL's comma-separated HOST[:PORT] list, or else localhost. NULL if any entry is invalid. */
char **url_list_hosts(const struct url *url, GError **error);

/* NULL if the parameter is absent or empty. */
const char *url_text(const struct url *url, const char *name);

/* These leave `value` alone if the parameter is absent. */
bool url_flag(const struct url *url, const char *name, bool *value, GError **error);
bool url_choice(const struct url *url, const char *name, const char *const *choices, int *value,
                GError **error);
bool url_count(const struct url *url, const char *name, int most, int *value, GError **error);
bool url_seconds(const struct url *url, const char *name, int least, int most, int *value,
                 GError **error);

void url_clear(struct url *url);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(url_t, url_clear)
