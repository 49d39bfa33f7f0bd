#include "transport/amqp/session.h"

#include "base/units.h"

#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/time.h>

#define DEFAULT_HEARTBEAT_S 30

/* Two missed heartbeats must leave a publisher time to reach another node before it gives up. */
#define CLUSTER_HEARTBEAT_S 8

#define SYSTEM_CERTIFICATES "/etc/ssl/certs/ca-certificates.crt"

/* The broker lowers this to its own limit. All of a message's headers must fit in one frame. */
#define WANTED_FRAME_BYTES (4 * MIB)

/* Headers can outgrow the agreed frame size inside the broker, which sends them all the same. */
#define LARGEST_FRAME_BYTES (4 * MIB)

/* Declaring a quorum queue takes a vote, and a busy broker is slow to hold one. */
static const struct timeval request_timeout = {.tv_sec = 15};
static const struct timeval connect_timeout = {.tv_sec = LINK_TIMEOUT_MS / 1000};

/* librabbitmq waits for ever to write to a broker that sends heartbeats but does not read. */
static const unsigned write_timeout_ms = 30000;

bool session_fail(const struct session *session, enum inbox_error code, const char *cause,
                  GError **error)
{
    return error_set(error, code, "%s: %s", session->name, cause);
}

bool session_check_status(const struct session *session, int status, GError **error)
{
    const char *cause = amqp_error_string2(status);
    enum inbox_error code = INBOX_ERROR_UNAVAILABLE;

    switch (status) {
    case AMQP_STATUS_OK:
        return true;
    case AMQP_STATUS_SOCKET_ERROR:
        cause = session->link->up ? "the connection broke" : "cannot connect";
        break;
    case AMQP_STATUS_SSL_ERROR:
        cause = session->link->up
                    ? "the connection broke"
                    : "TLS failed (if it requires a client certificate, give one that it trusts "
                      "with certfile=FILE)";
        break;
    case AMQP_STATUS_SSL_PEER_VERIFY_FAILED:
        cause =
            "its certificate is not trusted (give the certificate authority with cacertfile=FILE)";
        code = INBOX_ERROR_SETUP;
        break;
    case AMQP_STATUS_SSL_HOSTNAME_VERIFY_FAILED:
        cause = "its certificate is for another host name";
        code = INBOX_ERROR_SETUP;
        break;
    case AMQP_STATUS_BROKER_UNSUPPORTED_SASL_METHOD:
    case AMQP_STATUS_INCOMPATIBLE_AMQP_VERSION:
        code = INBOX_ERROR_SETUP;
        break;
    default:
        break;
    }
    return session_fail(session, code, cause, error);
}

static enum inbox_error classify(int reply_code, const char *text)
{
    switch (reply_code) {
    case AMQP_NOT_FOUND:
        /* The same code is given for a queue whose node is down. */
        return strstr(text, "NOT_FOUND - no ") ? INBOX_ERROR_NOT_FOUND : INBOX_ERROR_UNAVAILABLE;
    case AMQP_ACCESS_REFUSED:
        return strstr(text, "in exclusive use") ? INBOX_ERROR_UNAVAILABLE : INBOX_ERROR_SETUP;
    case AMQP_NOT_ALLOWED:
        /* A virtual host is missing, has too many connections, or is closed to this user. */
        if (g_str_has_suffix(text, " not found"))
            return INBOX_ERROR_NOT_FOUND;
        return strstr(text, "limit") ? INBOX_ERROR_UNAVAILABLE : INBOX_ERROR_SETUP;
    default:
        return INBOX_ERROR_UNAVAILABLE;
    }
}

/* Closes of the channel and of the connection both begin with a code and a text. */
static bool report_close(struct session *session, amqp_method_t method, GError **error)
{
    const amqp_channel_close_t *channel = method.decoded;
    const amqp_connection_close_t *connection = method.decoded;
    bool is_channel = method.id == AMQP_CHANNEL_CLOSE_METHOD;
    int code = is_channel ? channel->reply_code : connection->reply_code;
    struct span reply = span_of_bytes(is_channel ? channel->reply_text : connection->reply_text);
    g_autofree char *text = g_strndup(reply.data, reply.length);
    amqp_channel_close_ok_t ok = {0};

    session->close_code = is_channel ? code : 0;
    amqp_send_method(session->connection, is_channel ? SESSION_CHANNEL : 0,
                     is_channel ? AMQP_CHANNEL_CLOSE_OK_METHOD : AMQP_CONNECTION_CLOSE_OK_METHOD,
                     &ok);
    return error_set(error, classify(code, text), "%s says: %s", session->name, text);
}

static bool is_close(amqp_method_number_t method)
{
    return method == AMQP_CHANNEL_CLOSE_METHOD || method == AMQP_CONNECTION_CLOSE_METHOD;
}

static bool check_reply(struct session *session, amqp_rpc_reply_t reply, GError **error)
{
    session->close_code = 0;
    if (reply.reply_type == AMQP_RESPONSE_NORMAL)
        return true;
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION && is_close(reply.reply.id))
        return report_close(session, reply.reply, error);
    return session_check_status(
        session, reply.library_error ? reply.library_error : AMQP_STATUS_UNEXPECTED_STATE, error);
}

bool session_check(struct session *session, GError **error)
{
    return check_reply(session, amqp_get_rpc_reply(session->connection), error);
}

static bool set_certificates(amqp_socket_t *socket, const struct url *url, GError **error)
{
    const char *authorities = url_text(url, "cacertfile");
    const char *certificate = url_text(url, "certfile");
    const char *key = url_text(url, "keyfile");

    if (!authorities)
        authorities = g_getenv("SSL_CERT_FILE");
    if (!authorities)
        authorities = SYSTEM_CERTIFICATES;
    if (amqp_ssl_socket_set_cacert(socket, authorities) != AMQP_STATUS_OK)
        return error_set(error, INBOX_ERROR_SETUP, "cannot read PEM certificates from %s",
                         authorities);
    if (key && !certificate)
        return error_set(error, INBOX_ERROR_USAGE, "the URL has a keyfile but no certfile");
    /* Given no passphrase, OpenSSL would ask for one, and read the receipts as the answer. */
    amqp_ssl_socket_set_key_passwd(socket, "");
    if (certificate &&
        amqp_ssl_socket_set_key(socket, certificate, key ? key : certificate) != AMQP_STATUS_OK)
        return error_set(error, INBOX_ERROR_SETUP,
                         "cannot use the certificate %s with the key %s: both must be PEM, match, "
                         "and have no passphrase",
                         certificate, key ? key : certificate);
    return true;
}

static bool connect_socket(struct session *session, const struct url *url, const char *node,
                           GError **error)
{
    bool tls = g_str_equal(url->scheme, "amqps");
    g_autofree char *host = NULL;
    int port = tls ? 5671 : 5672;
    amqp_socket_t *socket;

    if (!url_split_host(node, &host, &port, error))
        return false;
    session->name = g_strdup_printf(
        strchr(host, ':') ? "the broker at [%s]:%d" : "the broker at %s:%d", host, port);
    if (!tls && (url_text(url, "cacertfile") || url_text(url, "certfile")))
        return error_set(error, INBOX_ERROR_USAGE, "certificates need amqps://, not amqp://");
    socket = (tls ? amqp_ssl_socket_new : amqp_tcp_socket_new)(session->connection);
    if (!socket)
        return error_set(error, INBOX_ERROR_SETUP, "librabbitmq cannot make a socket");
    if ((tls && !set_certificates(socket, url, error)) ||
        !session_check_status(
            session, amqp_socket_open_noblock(socket, host, port, &connect_timeout), error))
        return false;
    setsockopt(amqp_socket_get_sockfd(socket), IPPROTO_TCP, TCP_USER_TIMEOUT, &write_timeout_ms,
               sizeof write_timeout_ms);
    return true;
}

static bool log_in(struct session *session, const struct url *url, int heartbeat_s, GError **error)
{
    /* Without these capabilities, the broker would cancel or block us and not say so. */
    amqp_table_entry_t capabilities[] = {
        {amqp_cstring_bytes("consumer_cancel_notify"), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}},
        {amqp_cstring_bytes("connection.blocked"), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}},
    };
    amqp_table_entry_t properties[] = {
        {amqp_cstring_bytes("capabilities"),
         {AMQP_FIELD_KIND_TABLE, {.table = {G_N_ELEMENTS(capabilities), capabilities}}}},
        {amqp_cstring_bytes("connection_name"),
         {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes("inbox-amqp")}}},
    };
    const char *password = url->password ? url->password : "";

    amqp_set_handshake_timeout(session->connection, &connect_timeout);
    amqp_set_rpc_timeout(session->connection, &request_timeout);
    return check_reply(
        session,
        amqp_login_with_properties(session->connection, *url->path ? url->path : "/",
                                   SESSION_CHANNEL, WANTED_FRAME_BYTES, heartbeat_s,
                                   &(amqp_table_t){G_N_ELEMENTS(properties), properties},
                                   AMQP_SASL_METHOD_PLAIN, url->user ? url->user : "guest",
                                   url->user ? password : "guest"),
        error);
}

void session_init(struct session *session, struct link *link)
{
    session->link = link;
    session->connection = amqp_new_connection();
}

bool session_connect(struct session *session, GError **error)
{
    struct link *link = session->link;
    const struct url *url = link->url;
    g_auto(GStrv) nodes = url_list_hosts(url, error);
    guint count = nodes ? g_strv_length(nodes) : 0;
    int heartbeat_s = count > 1 ? CLUSTER_HEARTBEAT_S : DEFAULT_HEARTBEAT_S;

    if (!nodes || !url_seconds(url, "heartbeat", 0, G_MAXUINT16, &heartbeat_s, error) ||
        !connect_socket(session, url, nodes[link_choose_node(link, count)], error))
        return false;
    if (count > 1)
        link->peer = g_intern_string(session->name);
    if (!log_in(session, url, heartbeat_s, error))
        return false;
    session->guard = write_guard_new(amqp_get_sockfd(session->connection),
                                     2000 * (unsigned)amqp_get_heartbeat(session->connection));
    return session_open_channel(session, error);
}

bool session_open_channel(struct session *session, GError **error)
{
    amqp_channel_open(session->connection, SESSION_CHANNEL);
    return session_check(session, error);
}

bool session_close_channel(struct session *session, GError **error)
{
    return check_reply(session,
                       amqp_channel_close(session->connection, SESSION_CHANNEL, AMQP_REPLY_SUCCESS),
                       error);
}

bool session_subscribe(struct session *session, const char *queue, const char *tag, int prefetch,
                       amqp_table_entry_t argument, GError **error)
{
    amqp_basic_qos(session->connection, SESSION_CHANNEL, 0, (uint16_t)prefetch, false);
    if (!session_check(session, error))
        return false;
    amqp_tune_connection(session->connection, SESSION_CHANNEL, LARGEST_FRAME_BYTES,
                         amqp_get_heartbeat(session->connection));
    amqp_basic_consume(session->connection, SESSION_CHANNEL, amqp_cstring_bytes(queue),
                       amqp_cstring_bytes(tag), false, false, false, (amqp_table_t){1, &argument});
    return session_check(session, error);
}

/* The status of a guarded write. */
static int leave_guard(struct session *session, int status)
{
    return write_guard_leave(session->guard) ? AMQP_STATUS_HEARTBEAT_TIMEOUT : status;
}

bool session_publish(struct session *session, const char *exchange, const char *key, bool mandatory,
                     const amqp_basic_properties_t *properties, amqp_bytes_t body, GError **error)
{
    int status;

    write_guard_enter(session->guard);
    status = amqp_basic_publish(session->connection, SESSION_CHANNEL, amqp_cstring_bytes(exchange),
                                amqp_cstring_bytes(key), mandatory, false, properties, body);
    return session_check_status(session, leave_guard(session, status), error);
}

bool session_read(struct session *session, amqp_frame_t *frame, GError **error)
{
    static const struct timeval now = {0};
    int status = amqp_simple_wait_frame_noblock(session->connection, frame, &now);

    /* Wait in poll() only after a timeout, when librabbitmq and TLS have nothing buffered. */
    if (status == AMQP_STATUS_TIMEOUT) {
        frame->frame_type = 0;
        link_wake_on(session->link, amqp_get_sockfd(session->connection), POLLIN);
        return true;
    }
    if (!session_check_status(session, status, error))
        return false;
    return frame->frame_type != AMQP_FRAME_METHOD || !is_close(frame->payload.method.id) ||
           report_close(session, frame->payload.method, error);
}

bool session_await(struct session *session, int wait_s, amqp_envelope_t *envelope, GError **error)
{
    amqp_rpc_reply_t reply =
        amqp_consume_message(session->connection, envelope, &(struct timeval){.tv_sec = wait_s}, 0);
    amqp_frame_t frame;

    if (reply.reply_type != AMQP_RESPONSE_NORMAL)
        *envelope = (amqp_envelope_t){0};
    if (reply.library_error == AMQP_STATUS_TIMEOUT)
        return true;
    /* A frame other than a delivery has come. Read it, since a close says why it happened. */
    if (reply.library_error == AMQP_STATUS_UNEXPECTED_STATE &&
        !session_read(session, &frame, error))
        return false;
    return check_reply(session, reply, error);
}

bool session_keep_alive(struct session *session, GError **error)
{
    static const amqp_frame_t heartbeat = {.frame_type = AMQP_FRAME_HEARTBEAT};
    int64_t interval_ms = (int64_t)amqp_get_heartbeat(session->connection) * 1000 / 2;
    int status = AMQP_STATUS_OK;

    if (!interval_ms)
        return true;
    if (clock_ms() >= session->heartbeat_at_ms) {
        session->heartbeat_at_ms = clock_ms() + interval_ms;
        write_guard_enter(session->guard);
        status = amqp_send_frame(session->connection, &heartbeat);
        status = leave_guard(session, status);
    }
    link_wake_within(session->link, session->heartbeat_at_ms - clock_ms());
    return session_check_status(session, status, error);
}

void session_close(struct session *session)
{
    if (!session->connection)
        return;
    /* The broker answers the channel's close only after applying all earlier acknowledgements. */
    if (!session->link->failed) {
        amqp_set_rpc_timeout(session->connection, &connect_timeout);
        amqp_channel_close(session->connection, SESSION_CHANNEL, AMQP_REPLY_SUCCESS);
        amqp_connection_close(session->connection, AMQP_REPLY_SUCCESS);
    }
    g_clear_pointer(&session->guard, write_guard_free);
    amqp_destroy_connection(session->connection);
    g_free(session->name);
}
