#include "serve/routes.h"

#include "serve/api.h"
#include "serve/console.h"
#include "serve/guard.h"

#include <microhttpd.h>
#include <string.h>

#define NAME_IN_PATH "/inboxes/"
#define NAME_IN_QUERY "/inbox/"
#define MAX_BODY_BYTES MIB

static const struct route {
    const char *method;
    const char *path; /* "*" stands for /inboxes/NAME, and for /inbox */
    api_route *call;
    enum access access;
    enum pool pool;
    bool takes_body;
} routes[] = {
    {"GET", "/health", .call = api_health, .access = ACCESS_HEALTH},
    {"GET", "/metrics", .call = api_metrics, .access = ACCESS_METRICS},
    {"GET", "/inboxes", .call = api_inboxes},
    {"GET", "/history", .call = api_history, .pool = POOL_NONE},
    {"GET", "/messages", .call = api_messages},
    {"GET", "/dead-letters", .call = api_groups},
    {"GET", "/wait", .call = api_wait, .pool = POOL_WAITERS},
    {"GET", "*/processor", .call = api_processor},
    {"GET", "*/tenants", .call = api_tenants},
    {"GET", "*/history", .call = api_history, .pool = POOL_NONE},
    {"GET", "*/messages", .call = api_messages},
    {"GET", "*/dead-letters", .call = api_groups},
    {"GET", "*/wait", .call = api_wait, .pool = POOL_WAITERS},
    {"POST", "*/processor/pause", .call = api_pause},
    {"POST", "*/processor/drain", .call = api_drain},
    {"POST", "*/processor/resume", .call = api_resume},
    {"POST", "*/settings", .call = api_settings},
    {"POST", "*/drop", .call = api_drop},
    {"POST", "*/messages/wake", .call = api_wake},
    {"POST", "*/messages/replay", .call = api_replay},
    {"POST", "*/messages/cancel", .call = api_cancel},
    {"POST", "*/dead-letters/retry", .call = api_retry},
    {"POST", "*/dead-letters/repair", .call = api_repair, .takes_body = true},
    {"POST", "*/dead-letters/purge", .call = api_purge},
};

static const struct route file_route = {"GET", .access = ACCESS_PAGE};

/* What a request's target asks for. */
typedef struct target {
    const struct route *route; /* NULL if there is none */
    const struct embedded_page *file;
    char *inbox;
    const char *query; /* still escaped */
} target_t;

static void target_clear(struct target *target)
{
    g_free(target->inbox);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(target_t, target_clear)

/* The path is split before it is unescaped, since a name may hold a slash. */
static const struct route *find_route(const char *path, char **inbox)
{
    g_autofree char *pattern = NULL;

    if (g_str_has_prefix(path, NAME_IN_PATH)) {
        const char *name = path + strlen(NAME_IN_PATH);
        const char *rest = strchrnul(name, '/');

        *inbox = g_uri_unescape_segment(name, rest, NULL);
        if (!*inbox || !g_utf8_validate(*inbox, -1, NULL))
            return NULL;
        pattern = g_strconcat("*", rest, NULL);
    } else if (g_str_has_prefix(path, NAME_IN_QUERY)) {
        pattern = g_strconcat("*/", path + strlen(NAME_IN_QUERY), NULL);
    } else if (*path != '/') {
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (g_str_equal(routes[i].path, pattern ? pattern : path))
            return &routes[i];
    }
    return NULL;
}

static struct target read_target(const char *text)
{
    const char *mark = strchrnul(text, '?');
    g_autofree char *path = g_strndup(text, (size_t)(mark - text));
    struct target target = {.file = console_find(path), .query = *mark ? mark + 1 : ""};

    target.route = target.file ? &file_route : find_route(path, &target.inbox);
    return target;
}

static bool check_body(struct exchange *exchange, const struct route *route)
{
    /* Refuse a body that would be ignored. If it held a filter, a purge would delete too much. */
    if (exchange->length && !route->takes_body)
        return exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                               "this route takes no body: use the query string");
    if (exchange->length < 0)
        return exchange_refuse(exchange, MHD_HTTP_LENGTH_REQUIRED, "send a Content-Length");
    return exchange->length <= MAX_BODY_BYTES ||
           exchange_refuse(
               exchange, MHD_HTTP_CONTENT_TOO_LARGE,
               "the body is over 1 MiB: for a larger payload, use inbox-dlq retry --replace");
}

static bool admit(const struct service *service, struct exchange *exchange,
                  const struct route *route)
{
    const char *method = g_str_equal(exchange->method, "HEAD") ? "GET" : exchange->method;

    if (!guard_admits(exchange, &service->tokens, route ? route->access : ACCESS_FULL))
        return false;
    if (!route)
        return exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no such route; see inbox-serve(1)");
    if (!g_str_equal(route->method, method)) {
        exchange->allow = g_str_equal(route->method, "GET") ? "GET, HEAD" : route->method;
        return exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED,
                               "this route takes another method; see the Allow header");
    }
    return check_body(exchange, route);
}

bool routes_admit(const struct service *service, struct exchange *exchange)
{
    g_auto(target_t) target = read_target(exchange->target);

    return admit(service, exchange, target.route);
}

/*
 * Take the inbox's name from the query. Browsers and proxies normalise a path, so in a path the
 * name "a/../b" could come to mean the inbox b.
 */
static bool take_inbox(GPtrArray *parameters, char **inbox, GError **error)
{
    for (guint i = 0; i < parameters->len; i++) {
        char **pair = parameters->pdata[i];

        if (g_str_equal(pair[0], "inbox") && *pair[1] && g_utf8_validate(pair[1], -1, NULL)) {
            *inbox = g_strdup(pair[1]);
            g_ptr_array_remove_index(parameters, i);
            return true;
        }
    }
    return error_set(error, INBOX_ERROR_USAGE, "no inbox is named: give inbox=NAME");
}

static bool make_call(struct service *service, struct exchange *exchange, struct target *target,
                      GError **error)
{
    const struct route *route = target->route;
    g_autoptr(GPtrArray) parameters = call_split_query(target->query, error);
    struct call call = {.service = service, .parameters = parameters, .exchange = exchange};
    bool answered;

    if (!parameters ||
        (*route->path == '*' && !target->inbox && !take_inbox(parameters, &target->inbox, error)))
        return false;
    call.inbox = target->inbox ? target->inbox : service->inbox;
    if (service->inbox && !g_str_equal(service->inbox, call.inbox))
        return error_set(error, INBOX_ERROR_NOT_FOUND, "only the inbox %s is served here",
                         service->inbox);
    if (route->pool != POOL_NONE && !(call.store = service_borrow(service, route->pool, error)))
        return false;
    answered = route->call(&call, error);
    if (call.store)
        service_return(service, route->pool, call.store);
    return answered;
}

void routes_answer(struct service *service, struct exchange *exchange)
{
    g_auto(target_t) target = read_target(exchange->target);
    g_autoptr(GError) error = NULL;

    if (!admit(service, exchange, target.route) || !target.route)
        return;
    exchange->status = MHD_HTTP_OK;
    exchange->content_type = EXCHANGE_JSON;
    if (target.file) {
        console_answer(target.file, exchange);
    } else if (!make_call(service, exchange, &target, &error)) {
        exchange_fail(exchange, error);
        service_note_failure(service, error);
    }
}
