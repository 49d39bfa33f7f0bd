#include "serve/guard.h"

#include "base/text.h"
#include "os/tcp.h"

#include <microhttpd.h>
#include <string.h>

#define BEARER "Bearer "

bool guard_is_proxy_header(const char *name)
{
    static const char *const prefixes[] = {
        "forwarded",   "via",      "x-forwarded-",     "x-real-ip",      "x-original-",
        "x-client-ip", "x-envoy-", "cf-connecting-ip", "true-client-ip",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_ascii_strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

/*
 * Guard against DNS rebinding: a site can point a name of its own at 127.0.0.1, and a browser then
 * treats this server as that site's origin.
 */
static bool names_loopback(const char *authority)
{
    g_autofree char *url = g_strconcat("http://", authority, NULL);
    g_autofree char *host = NULL;

    return authority && !strpbrk(authority, "@/?#") &&
           g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL) &&
           tcp_is_loopback(host);
}

/* Browsers send Sec-Fetch-Site to loopback and over TLS, and Origin with every POST. */
static bool is_cross_site(const struct exchange *exchange)
{
    const char *authority = exchange->origin ? strstr(exchange->origin, "://") : NULL;

    if (exchange->fetch_site)
        return !g_str_equal(exchange->fetch_site, "same-origin") &&
               !g_str_equal(exchange->fetch_site, "none");
    return exchange->origin && (!authority || !exchange->host ||
                                g_ascii_strcasecmp(authority + 3, exchange->host) != 0);
}

static bool has_token(const char *authorization, const char *token)
{
    return authorization && g_ascii_strncasecmp(authorization, BEARER, strlen(BEARER)) == 0 &&
           text_is_secret(span_of(authorization + strlen(BEARER)), span_of(token));
}

static bool ask_for_token(struct exchange *exchange, const char *variable)
{
    g_autofree char *text =
        g_strconcat("the token is missing or wrong: send Authorization: Bearer TOKEN, "
                    "where TOKEN is the server's ",
                    variable, NULL);

    return exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED, text);
}

/* Why the request is not known to come straight from the user who runs the server, or NULL. */
static const char *why_untrusted(const struct exchange *exchange)
{
    if (exchange->proxied)
        return "this request came through a proxy";
    if (exchange->peer == PEER_OTHER_USER)
        return "this request comes from another user";
    return exchange->peer == PEER_OUR_USER ? NULL : "the kernel does not say who sent this request";
}

static bool admits_without_token(struct exchange *exchange, const struct tokens *tokens,
                                 enum access access)
{
    const char *doubt = why_untrusted(exchange);
    g_autofree char *text = NULL;

    if (!names_loopback(exchange->host))
        return exchange_refuse(exchange, MHD_HTTP_FORBIDDEN,
                               "the Host header must be localhost or a loopback address, "
                               "unless the server has INBOX_TOKEN");
    if (!doubt)
        return true;
    if (access == ACCESS_METRICS)
        return !tokens->metrics || ask_for_token(exchange, "INBOX_METRICS_TOKEN");
    text = g_strconcat(doubt,
                       ", and only the user who runs inbox-serve gets more than /health and "
                       "/metrics; to let others in, start it with INBOX_TOKEN set, and give them "
                       "that token",
                       NULL);
    return exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, text);
}

bool guard_admits(struct exchange *exchange, const struct tokens *tokens, enum access access)
{
    bool metrics_token_opens = access == ACCESS_METRICS && tokens->metrics;

    if (access == ACCESS_HEALTH)
        return true;
    if (access != ACCESS_PAGE && is_cross_site(exchange))
        return exchange_refuse(exchange, MHD_HTTP_FORBIDDEN,
                               "requests from another site are refused");
    if (metrics_token_opens && has_token(exchange->authorization, tokens->metrics))
        return true;
    if (!tokens->full)
        return admits_without_token(exchange, tokens, access);
    return access == ACCESS_PAGE || has_token(exchange->authorization, tokens->full) ||
           ask_for_token(exchange, metrics_token_opens ? "INBOX_METRICS_TOKEN" : "INBOX_TOKEN");
}
