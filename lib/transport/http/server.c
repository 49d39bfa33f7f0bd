#include "transport/http/server.h"

#include "base/units.h"
#include "os/descriptors.h"
#include "transport/http/clients.h"

#include <microhttpd.h>
#include <poll.h>

#define MAX_CONNECTIONS 4096
#define ACCEPTS_A_STEP 64
#define MAX_HEADER_BYTES (8 * KIB)
#define CONNECTION_BYTES (12 * KIB) /* for the headers, the library's list of them, and reading */
#define SWEEP_MS 100

struct server {
    struct MHD_Daemon *daemon;
    struct listener listener;
    const struct server_events *events;
    void *data;
    struct clients clients;
    guint max_connections;
    int64_t sweep_ms;
    bool is_closing; /* no request may wait any more */
};

static guint count_in(const struct server *server, enum client_state state)
{
    return server->clients.in_state[state].length;
}

void server_drop_body(struct request *request)
{
    client_drop_body((struct client *)request);
}

static void forget_request(struct client *client)
{
    client_drop_body(client);
    g_clear_pointer(&client->request.headers, g_array_unref);
    g_clear_pointer(&client->answer, MHD_destroy_response);
}

static enum MHD_Result add_header(void *headers, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                  const char *name, const char *value)
{
    struct request_header header = {name, scan_trim(span_of(value ? value : ""))};

    g_array_append_val(headers, header);
    return MHD_YES;
}

static void begin(struct server *server, struct client *client, const char *method,
                  const char *path)
{
    struct request *request = &client->request;
    const char *length = MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND,
                                                     MHD_HTTP_HEADER_CONTENT_LENGTH);
    size_t header_bytes =
        MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size;

    *request = (struct request){
        method, path, g_array_sized_new(false, false, sizeof(struct request_header), 16), NULL};
    MHD_get_connection_values(client->connection, MHD_HEADER_KIND, add_header, request->headers);
    if (header_bytes > MAX_HEADER_BYTES)
        client_cut(client, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, REFUSED_SIZE,
                   "its headers are longer than the limit of 8 KiB");
    else if (!length || client_admits_body(client, g_ascii_strtoull(length, NULL, 10)))
        server->events->begun(server->data, request);
    if (client->state == CLIENT_RECEIVING && !client->answer)
        request->body = g_string_new(NULL);
}

static enum MHD_Result finish(struct server *server, struct client *client)
{
    if (!client->answer && server->is_closing)
        return MHD_NO;
    if (!client->answer)
        server->events->arrived(server->data, &client->request);
    if (!client->answer) {
        client_enter(client, CLIENT_WAITING);
        MHD_suspend_connection(client->connection);
        return MHD_YES;
    }
    client_enter(client, CLIENT_ANSWERING);
    if (server->clients.stopped_ms)
        MHD_add_response_header(client->answer, MHD_HTTP_HEADER_CONNECTION, "close");
    return MHD_queue_response(client->connection, client->status, client->answer);
}

/* Called for the headers, for each part of the body, at the end, and after a suspension. */
static enum MHD_Result on_request(void *data, G_GNUC_UNUSED struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version, const char *upload,
                                  size_t *upload_size, void **context)
{
    struct client *client = *context;
    struct span part = {upload, *upload_size};

    *upload_size = 0;
    if (client->state >= CLIENT_CUT)
        return part.length && client->state == CLIENT_CUT ? MHD_YES : MHD_NO;
    if (!client->request.headers)
        begin(data, client, method, path);
    else if (part.length)
        client_receive(client, part);
    else
        return finish(data, client);
    return MHD_YES;
}

/* The first line of a request has come. The result is the context of the calls that follow. */
static void *on_first_line(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *target,
                           struct MHD_Connection *connection)
{
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (client->state < CLIENT_CUT)
        client_enter(client, CLIENT_RECEIVING);
    return client;
}

static void on_completed(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection,
                         void **context, G_GNUC_UNUSED enum MHD_RequestTerminationCode why)
{
    struct client *client = *context;

    forget_request(client);
    if (client->state < CLIENT_CUT)
        client_enter(client, CLIENT_IDLE);
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = data;
    struct client *client = *context;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        client = client_new(
            &server->clients,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
        client->connection = connection;
        *context = client;
    } else {
        forget_request(client);
        client_free(client);
    }
}

void server_answer(struct request *request, unsigned status, const char *content_type,
                   struct span body)
{
    struct client *client = (struct client *)request;
    struct MHD_Response *answer =
        MHD_create_response_from_buffer(body.length, (void *)body.data, MHD_RESPMEM_MUST_COPY);

    if (content_type)
        MHD_add_response_header(answer, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(answer, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(answer, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_POST);
    client_drop_body(client);
    client->answer = answer;
    client->status = status;
    if (client->state != CLIENT_WAITING)
        return;
    client_enter(client, CLIENT_ANSWERING);
    MHD_resume_connection(client->connection);
}

static bool can_accept(const struct server *server)
{
    return server->listener.fd >= 0 && count_in(server, CLIENT_WAITING) < server->max_connections;
}

static bool accept_one(struct server *server)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    int fd = can_accept(server) ? accept4(server->listener.fd, (struct sockaddr *)&address, &length,
                                          SOCK_CLOEXEC | SOCK_NONBLOCK)
                                : -1;

    if (fd < 0)
        return false;
    if (clients_count(&server->clients) >= server->max_connections)
        clients_close_stalest(&server->clients);
    MHD_add_connection(server->daemon, fd, (struct sockaddr *)&address, length);
    return true;
}

static void watch_listener(struct server *server, struct link *link)
{
    struct pollfd sockets[] = {{.fd = server->listener.fd, .events = POLLIN},
                               {.fd = server->listener.handover_fd, .events = POLLIN}};

    poll(sockets, G_N_ELEMENTS(sockets), 0);
    for (int i = 0; sockets[0].revents && i < ACCEPTS_A_STEP && accept_one(server);)
        i++;
    if (sockets[1].revents)
        listener_share(&server->listener);
    if (can_accept(server))
        link_wake_on(link, server->listener.fd, POLLIN);
    link_wake_on(link, server->listener.handover_fd, POLLIN);
}

void server_step(struct server *server, struct link *link)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    server->clients.now_ms = clock_ms();
    watch_listener(server, link);
    MHD_run(server->daemon);
    if (server->clients.now_ms >= server->sweep_ms) {
        clients_close_late(&server->clients);
        server->sweep_ms = server->clients.now_ms + SWEEP_MS;
    }
    link_wake_on(link, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                 POLLIN);
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
        link_wake_within(link, (int64_t)MIN(wait_ms, SWEEP_MS));
    if (clients_count(&server->clients))
        link_wake_within(link, SWEEP_MS);
}

struct server *server_new(struct listener listener, int64_t max_body,
                          const struct server_events *events, void *data, GError **error)
{
    struct server *server = g_new(struct server, 1);
    /* Connections that we have hung up on keep their descriptors until the next MHD_run(). */
    size_t descriptors = descriptors_reserve(MAX_CONNECTIONS + ACCEPTS_A_STEP);

    *server = (struct server){
        .listener = listener,
        .events = events,
        .data = data,
        .max_connections = (guint)(descriptors - MIN(descriptors / 2, ACCEPTS_A_STEP)),
        .clients = {max_body, .refused = events->refused, .data = data},
    };
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME,
        0, NULL, NULL, on_request, server,
        MHD_OPTION_CONNECTION_LIMIT, 2U * MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_first_line, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_END);
    /* clang-format on */
    if (server->daemon)
        return server;
    error_set(error, INBOX_ERROR_SETUP, "cannot start the HTTP server");
    server_free(server);
    return NULL;
}

void server_stop_listening(struct server *server)
{
    if (server->clients.stopped_ms)
        return;
    server->clients.stopped_ms = server->clients.now_ms = clock_ms();
    /* If nobody else has the socket, closing it resets the connections that are queued there. */
    while (clients_count(&server->clients) < server->max_connections && accept_one(server))
        continue;
    listener_leave(&server->listener);
}

bool server_is_receiving(const struct server *server)
{
    return count_in(server, CLIENT_IDLE) || count_in(server, CLIENT_RECEIVING);
}

bool server_is_busy(const struct server *server)
{
    return server_is_receiving(server) || count_in(server, CLIENT_WAITING) ||
           count_in(server, CLIENT_ANSWERING);
}

void server_free(struct server *server)
{
    listener_leave(&server->listener);
    server->is_closing = true;
    if (server->daemon) {
        MHD_run(server->daemon); /* for the last answers */
        MHD_stop_daemon(server->daemon);
    }
    g_free(server);
}
