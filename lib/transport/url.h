/* A broker's URL, taken apart. Errors are INBOX_ERROR_USAGE, and never quote a password. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Declare it `g_auto(url_t) url = {0};`. All its text is decoded. */
typedef struct url {
    char *scheme;
    char *user;     /* NULL if there is none */
    char *password; /* likewise */
    char *hosts;    /* as written, with ports and commas; may be empty */
    char *path;     /* without its first slash; may be empty */
    char *target;   /* in place of that, for http and https: the path and query, not decoded */
    GHashTable *parameters;
    GHashTable *unquotable; /* private: the places of the parameters that may be secret, by name */
} url_t;

/* Whether its scheme is http or https. */
bool url_is_web(const char *text);

/*
 * For http and https the query is the server's, and the parameters follow a #. For other schemes a
 * # is an ordinary character, as routing patterns need.
 */
bool url_parse(struct url *url, const char *text, GError **error);

/*
 * Ask before an error names a parameter that the transport does not know. A raw ? or & in a
 * password turns the rest of it into parameters; for one that may be such, this sets the error.
 */
bool url_may_quote(const struct url *url, const char *name, GError **error);

/* Whether each parameter is in one of two lists, which end with NULL. */
bool url_check_parameters(const struct url *url, const char *const *own, const char *const *common,
                          GError **error);

/* Split HOST[:PORT]. `port` keeps its value if there is none; the caller frees `host`. */
bool url_split_host(const char *text, char **host, int *port, GError **error);

/* Each HOST[:PORT] between the commas, or else localhost. NULL if any of them is wrong. */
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
