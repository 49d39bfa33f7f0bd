#include "transport/url.h"

#include "base/units.h"

#include <string.h>

/* An unescaped / or ? in a password moves the rest of it to where an error might quote it. */
static bool refuse_stray_at(GError **error)
{
    return error_set(error, INBOX_ERROR_USAGE,
                     "the URL has an @ after its host: in a user name or password write / as %%2F, "
                     "? as %%3F and # as %%23, and elsewhere write @ as %%40");
}

static bool refuse_port(GError **error)
{
    return error_set(error, INBOX_ERROR_USAGE,
                     "the URL's port is not a number: a login is written USER:PASSWORD@HOST");
}

/* Whether the text is NAME:WORD, with something other than a port after the colon. */
static bool looks_like_login(const char *start, const char *end)
{
    const char *colon = memrchr(start, ':', (size_t)(end - start));

    return colon && !memchr(start, '@', (size_t)(end - start)) && end[-1] != ']' &&
           colon + 1 + strspn(colon + 1, G_CSET_DIGITS) != end;
}

/* Whether any entry in a list of hosts looks like a login. */
static bool list_looks_like_login(const char *start, const char *end)
{
    if (memchr(start, '@', (size_t)(end - start)))
        return false;
    for (const char *comma; (comma = memchr(start, ',', (size_t)(end - start)));
         start = comma + 1) {
        if (looks_like_login(start, comma))
            return true;
    }
    return looks_like_login(start, end);
}

static bool decode(const char *start, const char *end, char **text, GError **error)
{
    *text = g_uri_unescape_segment(start, end, NULL);
    return *text || error_set(error, INBOX_ERROR_USAGE,
                              "the URL has a %% that does not start an escape: write it as %%25");
}

static bool parse_authority(struct url *url, const char *start, const char *end, GError **error)
{
    const char *at = memrchr(start, '@', (size_t)(end - start));
    const char *colon = at ? memchr(start, ':', (size_t)(at - start)) : NULL;

    return (!at || decode(start, colon ? colon : at, &url->user, error)) &&
           (!colon || decode(colon + 1, at, &url->password, error)) &&
           decode(at ? at + 1 : start, end, &url->hosts, error);
}

bool url_may_quote(const struct url *url, const char *name, GError **error)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(url->unquotable, name));

    return !place ||
           error_set(error, INBOX_ERROR_USAGE,
                     "parameter %u of the URL is wrong, and is not shown because it may "
                     "be part of a password: in a password, write ? as %%3F and & as %%26",
                     place);
}

bool url_check_parameters(const struct url *url, const char *const *own, const char *const *common,
                          GError **error)
{
    g_autofree char *own_list = g_strjoinv(", ", (char **)own);
    g_autofree char *common_list = g_strjoinv(", ", (char **)common);
    GHashTableIter each;
    void *name;

    for (g_hash_table_iter_init(&each, url->parameters);
         g_hash_table_iter_next(&each, &name, NULL);) {
        if (!g_strv_contains(own, name) && !g_strv_contains(common, name))
            return url_may_quote(url, name, error) &&
                   error_set(error, INBOX_ERROR_USAGE,
                             "the URL has the unknown parameter '%s'; the parameters are %s%s%s",
                             (char *)name, own_list, *common ? ", " : "", common_list);
    }
    return true;
}

/* `place` counts from 1. */
static bool parse_parameter(struct url *url, const char *text, guint place, bool may_be_secret,
                            GError **error)
{
    const char *equals = strchrnul(text, '=');
    g_autofree char *name = NULL;
    char *value = NULL;

    if (memchr(text, '@', (size_t)(equals - text)))
        return refuse_stray_at(error);
    if (!*equals)
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL has a parameter with no =VALUE (in a value, write & as %%26)");
    if (!decode(text, equals, &name, error) || !decode(equals + 1, NULL, &value, error))
        return false;
    if (may_be_secret)
        g_hash_table_insert(url->unquotable, g_strdup(name), GUINT_TO_POINTER(place));
    return g_hash_table_insert(url->parameters, g_strdup(name), value) ||
           (url_may_quote(url, name, error) &&
            error_set(error, INBOX_ERROR_USAGE, "the URL gives %s twice", name));
}

static bool has_secret_value(const char *parameter)
{
    return g_regex_match_simple("^[^=]*(password|passphrase|secret|token|jaas)", parameter,
                                G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* A parameter may be part of a password if an @ comes later, or a secret parameter came before. */
static bool parse_query(struct url *url, const char *query, GError **error)
{
    g_auto(GStrv) parameters = g_strsplit(query, "&", -1);
    bool follows_secret = false;

    for (guint i = 0; parameters[i]; query += strlen(parameters[i++]) + 1) {
        if (*parameters[i] && !parse_parameter(url, parameters[i], i + 1,
                                               follows_secret || strchr(query, '@'), error))
            return false;
        follows_secret = follows_secret || has_secret_value(parameters[i]);
    }
    return true;
}

bool url_is_web(const char *text)
{
    const char *scheme = g_uri_peek_scheme(text);

    return scheme && (g_str_equal(scheme, "http") || g_str_equal(scheme, "https"));
}

/* A raw # or ? in a password may leave digits before it, which would pass for a port. */
static bool parse_web_address(struct url *url, const char *authority, GError **error)
{
    const char *target = authority + strcspn(authority, "/?#");
    const char *fragment = strchrnul(target, '#');
    bool has_login = memchr(authority, '@', (size_t)(target - authority));
    const char *at = strchr(target, '@');

    if (at && !has_login && memchr(authority, ':', (size_t)(target - authority)) &&
        !memchr(target, '=', (size_t)(at - target)))
        return refuse_stray_at(error);
    if (looks_like_login(authority, target))
        return at ? refuse_stray_at(error) : refuse_port(error);
    url->target = g_strndup(target, (size_t)(fragment - target));
    return parse_authority(url, authority, target, error) &&
           parse_query(url, fragment + (*fragment == '#'), error);
}

bool url_parse(struct url *url, const char *text, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    const char *authority = strchr(trimmed, ':');
    const char *path;
    const char *query;

    url->parameters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    url->unquotable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    url->scheme = g_uri_parse_scheme(trimmed);
    if (!url->scheme || !g_str_has_prefix(authority, "://"))
        return error_set(error, INBOX_ERROR_USAGE, "a broker's URL begins with SCHEME://");
    authority += strlen("://");
    if (url_is_web(trimmed))
        return parse_web_address(url, authority, error);
    path = authority + strcspn(authority, "/?");
    query = strchrnul(path, '?');
    if (g_regex_match_simple("^[^?]*[,; ][a-z0-9]+://", authority, G_REGEX_RAW, 0))
        return error_set(error, INBOX_ERROR_USAGE,
                         "this is a list of URLs: give one URL, with commas between its hosts");
    if (memchr(path, '@', (size_t)(query - path)) ||
        (strchr(query, '@') && looks_like_login(authority, path)))
        return refuse_stray_at(error);
    if (list_looks_like_login(authority, path))
        return refuse_port(error);
    return parse_authority(url, authority, path, error) &&
           decode(path + (*path == '/'), query, &url->path, error) &&
           parse_query(url, query + (*query == '?'), error);
}

bool url_split_host(const char *text, char **host, int *port, GError **error)
{
    g_autofree char *uri = g_strconcat("x://", text, NULL);
    int given = -1;

    if (!g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, host, &given, NULL))
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL's host is not HOST or HOST:PORT, with a port up to 65535 and an "
                         "IPv6 address in brackets");
    if (given >= 0)
        *port = given;
    return true;
}

static bool check_listed_host(const char *text, GError **error)
{
    g_autofree char *host = NULL;
    int port;

    if (!*text || *text == ':')
        return error_set(error, INBOX_ERROR_USAGE, "one of the URL's hosts is empty");
    if (strpbrk(text, "; "))
        return error_set(error, INBOX_ERROR_USAGE, "the URL's hosts must be separated by commas");
    return url_split_host(text, &host, &port, error);
}

char **url_list_hosts(const struct url *url, GError **error)
{
    g_auto(GStrv) hosts = g_strsplit(*url->hosts ? url->hosts : "localhost", ",", -1);

    for (char **each = hosts; *each; each++) {
        if (!check_listed_host(g_strstrip(*each), error))
            return NULL;
    }
    return g_steal_pointer(&hosts);
}

const char *url_text(const struct url *url, const char *name)
{
    const char *text = g_hash_table_lookup(url->parameters, name);

    return text && *text ? text : NULL;
}

bool url_flag(const struct url *url, const char *name, bool *value, GError **error)
{
    static const char *const yes[] = {"1", "true", "yes", NULL};
    static const char *const no[] = {"0", "false", "no", NULL};
    const char *text = url_text(url, name);

    if (!text)
        return true;
    *value = g_strv_contains(yes, text);
    return *value || g_strv_contains(no, text) ||
           error_set(error, INBOX_ERROR_USAGE, "the URL's %s must be 1 or 0", name);
}

bool url_choice(const struct url *url, const char *name, const char *const *choices, int *value,
                GError **error)
{
    const char *text = url_text(url, name);
    g_autofree char *list = g_strjoinv(", ", (char **)choices);

    for (int i = 0; text && choices[i]; i++) {
        if (g_ascii_strcasecmp(text, choices[i]) == 0) {
            *value = i;
            return true;
        }
    }
    return !text ||
           error_set(error, INBOX_ERROR_USAGE, "the URL's %s must be one of %s", name, list);
}

bool url_count(const struct url *url, const char *name, int most, int *value, GError **error)
{
    const char *text = url_text(url, name);
    int64_t count = *value;

    if (text && !g_ascii_string_to_signed(text, 10, 1, most, &count, NULL))
        return error_set(error, INBOX_ERROR_USAGE, "the URL's %s must be a number from 1 to %d",
                         name, most);
    *value = (int)count;
    return true;
}

bool url_seconds(const struct url *url, const char *name, int least, int most, int *value,
                 GError **error)
{
    const char *text = url_text(url, name);
    int64_t ms = (int64_t)*value * 1000;

    if (text &&
        (!duration_parse(text, &ms, NULL) || ms % 1000 || ms / 1000 < least || ms / 1000 > most))
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL's %s must be whole seconds, from %d to %d", name, least, most);
    *value = (int)(ms / 1000);
    return true;
}

void url_clear(struct url *url)
{
    g_free(url->scheme);
    g_free(url->user);
    g_free(url->password);
    g_free(url->hosts);
    g_free(url->path);
    g_free(url->target);
    g_clear_pointer(&url->parameters, g_hash_table_unref);
    g_clear_pointer(&url->unquotable, g_hash_table_unref);
}
