#include "serve/routes.h"

#include "embedded.h"
#include "serve/api.h"
#include "serve/guard.h"

#include <microhttpd.h>
#include <string.h>

#define INBOXES "/inboxes/"

static const struct route {
    const char *method;
    const char *path; /* "*" stands for /inboxes/NAME */
    enum access access;
    api_route *call;
    const char *file; /* in the place of a call */
    const char *content_type;
    enum pool pool;
} routes[] = {
    {"GET", "/", ACCESS_PAGE, .file = page_index_html, .content_type = "text/html; charset=utf-8"},
    {"GET", "/page.css", ACCESS_PAGE, .file = page_page_css,
     .content_type = "text/css; charset=utf-8"},
    {"GET", "/page.js", ACCESS_PAGE, .file = page_page_js,
     .content_type = "text/javascript; charset=utf-8"},
    {"GET", "/health", ACCESS_HEALTH, .call = api_health},
    {"GET", "/metrics", ACCESS_METRICS, .call = api_metrics},
    {"GET", "/inboxes", .call = api_inboxes},
    {"GET", "/wait", .call = api_wait, .pool = POOL_WAITERS},
    {"GET", "*/wait", .call = api_wait, .pool = POOL_WAITERS},
    {"GET", "*/processor", .call = api_processor},
    {"POST", "*/processor/pause", .call = api_pause},
    {"POST", "*/processor/drain", .call = api_drain},
    {"POST", "*/processor/resume", .call = api_resume},
    {"POST", "*/settings", .call = api_settings},
    {"POST", "*/drop", .call = api_drop},
    {"GET", "*/messages", .call = api_messages},
    {"POST", "*/messages/replay", .call = api_replay},
    {"POST", "*/messages/cancel", .call = api_cancel},
    {"POST", "*/dead-letters/retry", .call = api_retry},
    {"POST", "*/dead-letters/purge", .call = api_purge},
};

/* The path is split before it is unescaped, since a name may hold a slash. */
static const struct route *find_route(const char *path, char **inbox)
{
    g_autofree char *pattern = NULL;

    if (g_str_has_prefix(path, INBOXES)) {
        const char *name = path + strlen(INBOXES);
        const char *rest = strchrnul(name, '/');

        *inbox = g_uri_unescape_segment(name, rest, NULL);
        if (!*inbox || !g_utf8_validate(*inbox, -1, NULL))
            return NULL;
        pattern = g_strconcat("*", rest, NULL);
    } else if (*path != '/') {
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (g_str_equal(routes[i].path, pattern ? pattern : path))
            return &routes[i];
    }
    return NULL;
}

static bool check_request(struct exchange *exchange, const struct route *route)
{
    const char *method = g_str_equal(exchange->method, "HEAD") ? "GET" : exchange->method;

    if (!route)
        return exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no such route; see inbox-serve(1)");
    if (!g_str_equal(route->method, method)) {
        exchange->allow = g_str_equal(route->method, "GET") ? "GET, HEAD" : route->method;
        return exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "not with this method");
    }
    /* A filter in a body that nobody reads would widen a purge. */
    return !exchange->has_body || exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                                                  "no route takes a body: use the query string");
}

static void make_call(struct call *call, const struct route *route)
{
    const char *served = call->service->inbox;
    g_autoptr(GError) error = NULL;

    if (served && !g_str_equal(served, call->inbox))
        error_set(&error, INBOX_ERROR_NOT_FOUND, "only the inbox %s is served here", served);
    else
        call->store = service_borrow(call->service, route->pool, &error);
    if (!call->store || !route->call(call, &error)) {
        exchange_fail(call->exchange, error);
        service_note_failure(call->service, error);
    }
    if (call->store)
        service_return(call->service, route->pool, call->store);
}

void routes_answer(struct service *service, struct exchange *exchange)
{
    const char *mark = strchrnul(exchange->target, '?');
    g_autofree char *path = g_strndup(exchange->target, (size_t)(mark - exchange->target));
    g_autofree char *inbox = NULL;
    const struct route *route = find_route(path, &inbox);
    struct call call = {
        .service = service,
        .inbox = inbox ? inbox : service->inbox,
        .query = *mark ? mark + 1 : "",
        .exchange = exchange,
    };

    if (!guard_admits(exchange, &service->tokens, route ? route->access : ACCESS_FULL) ||
        !check_request(exchange, route) || !route)
        return;
    exchange->status = MHD_HTTP_OK;
    exchange->content_type = route->file ? route->content_type : EXCHANGE_JSON;
    if (route->file)
        g_string_append(exchange->body, route->file);
    else
        make_call(&call, route);
}
