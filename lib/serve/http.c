#include "serve/http.h"

#include "base/units.h"
#include "os/signals.h"
#include "serve/guard.h"
#include "serve/routes.h"
#include "serve/sampler.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <unistd.h>

#define MAX_CONNECTIONS 64
#define MAX_REQUEST_BYTES (32 * KIB)
#define REQUEST_MS 5000 /* for a request to arrive whole */
#define ANSWER_MS 60000 /* for a client to read an answer, or to send an admitted body */
#define SWEEP_MS 250

static const char *const fixed_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "
                                "connect-src 'self'; img-src 'self'; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
};

/*
 * We keep our own deadlines, since libmicrohttpd's timeout restarts with each byte, and a slow
 * client could stay for ever.
 */
struct http_client {
    int fd; /* our own duplicate, so the number is not reused before we shut it down */
    atomic_int_least64_t deadline_ms; /* 0 while the client waits for us */
    char *target;                     /* of the request in progress */
    GString *upload;                  /* the request's body so far */
    enum peer peer;
};

struct http {
    struct service *service;
    GMutex lock;
    GList *clients;
};

static struct http_client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http *http = data;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&http->lock);
    struct http_client *client = *context;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

        *context = client = g_new0(struct http_client, 1);
        client->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        client->upload = g_string_new(NULL);
        client->peer = peer_identify(fd);
        client->deadline_ms = clock_ms() + REQUEST_MS;
        http->clients = g_list_prepend(http->clients, client);
    } else {
        http->clients = g_list_remove(http->clients, client);
        close(client->fd);
        g_free(client->target);
        g_string_free(client->upload, true);
        g_free(client);
    }
}

static void cut_late_clients(struct http *http)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&http->lock);

    for (const GList *item = http->clients; item; item = item->next) {
        struct http_client *client = item->data;
        int64_t deadline_ms = client->deadline_ms;

        if (deadline_ms && clock_ms() > deadline_ms)
            shutdown(client->fd, SHUT_RDWR);
    }
}

/* This is the only callback that sees the target before libmicrohttpd unescapes it. */
static void *on_target(G_GNUC_UNUSED void *data, const char *target,
                       struct MHD_Connection *connection)
{
    struct http_client *client = client_of(connection);

    g_free(client->target);
    client->target = g_strdup(target ? target : "");
    g_string_truncate(client->upload, 0);
    return NULL;
}

static void on_completed(G_GNUC_UNUSED void *data, struct MHD_Connection *connection,
                         G_GNUC_UNUSED void **context,
                         G_GNUC_UNUSED enum MHD_RequestTerminationCode why)
{
    client_of(connection)->deadline_ms = clock_ms() + REQUEST_MS;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* libmicrohttpd has already refused a length that is not a number. */
static int64_t body_length(struct MHD_Connection *connection)
{
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);

    if (header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return -1;
    return length ? g_ascii_strtoll(length, NULL, 10) : 0;
}

static enum MHD_Result find_proxy_header(void *found, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                         const char *name, G_GNUC_UNUSED const char *value)
{
    *(bool *)found |= guard_is_proxy_header(name);
    return MHD_YES;
}

/* By default nginx adds no header, but it speaks HTTP/1.0, which browsers and curl do not. */
static bool is_proxied(struct MHD_Connection *connection, const char *version)
{
    bool found = g_str_equal(version, MHD_HTTP_VERSION_1_0);

    MHD_get_connection_values(connection, MHD_HEADER_KIND, find_proxy_header, &found);
    return found;
}

/* Takes ownership of `body`, which is the exchange's body. */
static enum MHD_Result send_answer(struct MHD_Connection *connection,
                                   const struct exchange *exchange, GString *body)
{
    size_t length = body->len;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        length, g_string_free(body, false), g_free);
    enum MHD_Result result;

    for (size_t i = 0; i < G_N_ELEMENTS(fixed_headers); i++)
        MHD_add_response_header(response, fixed_headers[i][0], fixed_headers[i][1]);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, exchange->content_type);
    if (exchange->allow)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, exchange->allow);
    if (exchange->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    result = MHD_queue_response(connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

/*
 * Called once when the headers have arrived, then with each piece of the body, and once more at the
 * end. An answer in the first call refuses the body and closes the connection. An answer in the
 * last call keeps the connection open.
 */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection,
                                  G_GNUC_UNUSED const char *url, const char *method,
                                  const char *version, const char *upload, size_t *upload_size,
                                  void **context)
{
    const struct http *http = data;
    struct http_client *client = client_of(connection);
    g_autoptr(GString) body = g_string_new(NULL);
    struct exchange exchange = {
        .method = method,
        .target = client->target,
        .host = header(connection, MHD_HTTP_HEADER_HOST),
        .origin = header(connection, MHD_HTTP_HEADER_ORIGIN),
        .fetch_site = header(connection, "Sec-Fetch-Site"),
        .authorization = header(connection, MHD_HTTP_HEADER_AUTHORIZATION),
        .length = body_length(connection),
        .upload = span_of_string(client->upload),
        .proxied = is_proxied(connection, version),
        .peer = client->peer,
        .fd = client->fd,
        .body = body,
    };

    if (*upload_size) {
        g_string_append_len(client->upload, upload, (gssize)*upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    if (!*context && (!exchange.length || routes_admit(http->service, &exchange))) {
        *context = client;
        if (exchange.length)
            client->deadline_ms = clock_ms() + ANSWER_MS;
        return MHD_YES;
    }
    client->deadline_ms = 0;
    routes_answer(http->service, &exchange);
    client->deadline_ms = clock_ms() + ANSWER_MS;
    return send_answer(connection, &exchange, g_steal_pointer(&body));
}

bool http_run(struct service *service, int listener, GError **error)
{
    struct http http = {.service = service};
    struct sampler *sampler;
    /* clang-format off */
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_request, &http,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, &http,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_END);
    /* clang-format on */

    if (!daemon)
        return error_set(error, INBOX_ERROR_SETUP, "cannot start the HTTP server");
    sampler = sampler_start(service);
    while (!service->fatal && signals_sleep(SWEEP_MS))
        cut_late_clients(&http);
    service_interrupt(service);
    MHD_stop_daemon(daemon);
    sampler_stop(sampler);
    return !service->fatal || error_set(error, INBOX_ERROR_SETUP, "%s", service->fatal->message);
}
