/* The receiver: a request is checked, printed, and answered when it has its receipts. */
#include "base/repeats.h"
#include "os/tcp.h"
#include "transport/http/drivers.h"
#include "transport/http/envelopes.h"
#include "transport/http/keyring.h"
#include "transport/http/server.h"
#include "transport/http/signature.h"
#include "transport/http/webhook.h"

#include <microhttpd.h>

#define HEALTH_PATH "/health"
#define MAX_BODY (128 * MIB) /* whatever --max-bytes says, so that its envelope fits in a line */

#define ANSWER_MS 2500 /* Slack waits three seconds */
#define FLUSH_MS 1000  /* whatever --batch-wait says */
#define CHORES_MS 1000

/* An authenticated request, until it is stored or given up. */
struct call {
    struct request *request; /* NULL once it is answered */
    int64_t arrived_ms;
    GString *receipts; /* with format=envelope */
    GList link;
};

struct receiver {
    struct link *link;
    struct source *source;
    struct sender sender;
    struct keyring keyring;
    struct server *server;
    char *path;
    bool takes_envelopes;

    /* Calls, oldest first. */
    GQueue unprinted; /* waiting for room under the prefetch */
    GQueue printed;
    GQueue overdue; /* printed, and answered with 503. They are stored all the same */

    int64_t refusals[REFUSAL_REASONS]; /* that inbox-ingest has not been told of */
    int64_t chores_ms;
};

static void answer_text(struct request *request, unsigned status, const char *text)
{
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    server_answer(request, status, "text/plain; charset=utf-8", span_of(line));
}

static void on_refused(void *data, enum refusal_reason reason, const char *why)
{
    struct receiver *receiver = data;

    receiver->refusals[reason]++;
    repeats_warn(refusal_names[reason], "a request was refused: %s", why);
}

static void refuse(struct receiver *receiver, struct request *request, unsigned status,
                   enum refusal_reason reason, const char *why)
{
    on_refused(receiver, reason, why);
    answer_text(request, status, why);
}

static void refuse_as_busy(struct receiver *receiver, struct request *request, const char *why)
{
    refuse(receiver, request, MHD_HTTP_SERVICE_UNAVAILABLE, REFUSED_BUSY, why);
}

static bool verify(struct receiver *receiver, struct request *request)
{
    g_autoptr(GError) error = NULL;

    if (signature_check(&receiver->sender, receiver->keyring.keys, request,
                        g_get_real_time() / G_USEC_PER_SEC, &error))
        return true;
    refuse(receiver, request, MHD_HTTP_UNAUTHORIZED, REFUSED_SIGNATURE, error->message);
    return false;
}

static void answer_health(const struct receiver *receiver, struct request *request)
{
    if (receiver->overdue.length)
        answer_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, "a commit is overdue");
    else
        answer_text(request, MHD_HTTP_OK, "ok");
}

/* A slash at the end makes no difference. */
static bool is_our_path(const struct receiver *receiver, const char *path)
{
    size_t length = strlen(receiver->path);

    return strncmp(path, receiver->path, length) == 0 &&
           (!path[length] || g_str_equal(path + length, "/"));
}

static void on_begun(void *data, struct request *request)
{
    struct receiver *receiver = data;
    bool is_post = g_str_equal(request->method, MHD_HTTP_METHOD_POST);
    bool is_get = g_str_equal(request->method, MHD_HTTP_METHOD_GET) ||
                  g_str_equal(request->method, MHD_HTTP_METHOD_HEAD);

    if (is_get && g_str_equal(request->path, HEALTH_PATH))
        answer_health(receiver, request);
    else if (is_our_path(receiver, request->path) && is_post)
        verify(receiver, request);
    else if (is_our_path(receiver, request->path))
        answer_text(request, MHD_HTTP_METHOD_NOT_ALLOWED, "a webhook must be a POST");
    else if (is_post)
        refuse(receiver, request, MHD_HTTP_NOT_FOUND, REFUSED_OTHER,
               "it was posted to the wrong path");
    else
        answer_text(request, MHD_HTTP_NOT_FOUND, "there is nothing at this path");
}

static void free_call(struct call *call)
{
    if (call->receipts)
        g_string_free(call->receipts, true);
    g_free(call);
}

static struct call *pop_call(GQueue *queue)
{
    return g_queue_pop_head_link(queue)->data;
}

static bool print_envelopes(struct receiver *receiver, struct call *call)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    size_t count = envelopes_append(call->request, source_rules(receiver->source), lines);

    if (count > REQUEST_MAX_MESSAGES || lines->len > MESSAGE_MAX_LINE) {
        refuse(receiver, call->request, MHD_HTTP_CONTENT_TOO_LARGE, REFUSED_SIZE,
               "it has more than 10,000 envelopes, or they are longer than 256 MiB in all");
        return false;
    }
    call->receipts = g_string_new(NULL);
    source_emit_envelopes(receiver->source, span_of_string(lines), count, call);
    return true;
}

static void print(struct receiver *receiver, struct call *call)
{
    struct source *source = receiver->source;

    if (!receiver->takes_envelopes) {
        source_emit(source,
                    webhook_read(&receiver->sender, receiver->keyring.secrets, call->request,
                                 source_rules(source), source_begin(source)),
                    call);
    } else if (!print_envelopes(receiver, call)) {
        free_call(call);
        return;
    }
    server_drop_body(call->request);
    g_queue_push_tail_link(&receiver->printed, &call->link);
}

static void print_what_fits(struct receiver *receiver)
{
    while (receiver->unprinted.length && source_room(receiver->source))
        print(receiver, pop_call(&receiver->unprinted));
}

static void on_arrived(void *data, struct request *request)
{
    struct receiver *receiver = data;
    g_autofree char *challenge = NULL;
    struct call *call;

    if (!verify(receiver, request))
        return;
    challenge = webhook_challenge(&receiver->sender, request);
    if (challenge) {
        server_answer(request, MHD_HTTP_OK, "text/plain; charset=utf-8", span_of(challenge));
        return;
    }
    call = g_new(struct call, 1);
    *call = (struct call){request, clock_ms(), .link.data = call};
    g_queue_push_tail_link(&receiver->unprinted, &call->link);
    print_what_fits(receiver);
}

static void on_receipt(G_GNUC_UNUSED void *state, void *tag, struct span line)
{
    struct call *call = tag;

    if (call->receipts) {
        span_append(call->receipts, line);
        g_string_append_c(call->receipts, '\n');
    }
}

/* The answer is empty unless it carries receipts, since Slack would show any text to the user. */
static void on_stored(void *state, void *tag)
{
    struct receiver *receiver = state;
    struct call *call = tag;

    g_queue_unlink(call->request ? &receiver->printed : &receiver->overdue, &call->link);
    if (call->request && call->receipts)
        server_answer(call->request, MHD_HTTP_OK, "application/x-ndjson",
                      span_of_string(call->receipts));
    else if (call->request)
        server_answer(call->request, MHD_HTTP_OK, NULL, span_of(""));
    free_call(call);
}

/* Whether the oldest call of a queue has waited this long. If not, the link wakes when it has. */
static bool has_waited(struct receiver *receiver, const GQueue *queue, int64_t ms)
{
    const struct call *oldest = queue->head ? queue->head->data : NULL;
    int64_t left_ms = oldest ? oldest->arrived_ms + ms - clock_ms() : G_MAXINT64;

    if (left_ms > 0)
        link_wake_within(receiver->link, left_ms);
    return left_ms <= 0;
}

static void give_up_on_calls(struct receiver *receiver, int64_t after_ms)
{
    while (has_waited(receiver, &receiver->printed, after_ms)) {
        struct call *call = pop_call(&receiver->printed);

        refuse_as_busy(receiver, g_steal_pointer(&call->request), "its commit is taking too long");
        g_queue_push_tail_link(&receiver->overdue, &call->link);
    }
    while (has_waited(receiver, &receiver->unprinted,
                      source_is_ending(receiver->source) ? 0 : after_ms)) {
        struct call *call = pop_call(&receiver->unprinted);

        refuse_as_busy(receiver, call->request, "the receiver cannot take more requests for now");
        free_call(call);
    }
}

static void report_refusals(struct receiver *receiver)
{
    for (enum refusal_reason reason = 0; reason < REFUSAL_REASONS; reason++) {
        if (receiver->refusals[reason])
            source_refused(receiver->source, reason, receiver->refusals[reason]);
        receiver->refusals[reason] = 0;
    }
}

static void do_chores(struct receiver *receiver)
{
    if (clock_ms() >= receiver->chores_ms) {
        receiver->chores_ms = clock_ms() + CHORES_MS;
        keyring_refresh(&receiver->keyring);
        g_main_context_iteration(NULL, false); /* writes the summaries of repeated log messages */
        if (!source_is_backed_up(receiver->source))
            report_refusals(receiver);
    }
    link_wake_within(receiver->link, receiver->chores_ms - clock_ms());
}

static bool step(void *state, G_GNUC_UNUSED GError **error)
{
    struct receiver *receiver = state;

    print_what_fits(receiver);
    server_step(receiver->server, receiver->link);
    if (has_waited(receiver, &receiver->printed, FLUSH_MS))
        source_flush(receiver->source);
    give_up_on_calls(receiver, ANSWER_MS);
    do_chores(receiver);
    if (source_is_ending(receiver->source)) {
        server_stop_listening(receiver->server);
        report_refusals(receiver);
    }
    return true;
}

/* This is first called when a stop is asked for, so it also tells the server to stop listening. */
static bool is_receiving(void *state)
{
    struct receiver *receiver = state;

    server_stop_listening(receiver->server);
    return server_is_receiving(receiver->server) || receiver->unprinted.length;
}

static bool is_busy(void *state)
{
    return server_is_busy(((struct receiver *)state)->server);
}

static bool read_url(struct receiver *receiver, const struct url *url, GError **error)
{
    static const char *const parameters[] = {"verify", "secret_file", "format",   "header",
                                             "prefix", "hash",        "encoding", NULL};
    static const char *const formats[] = {"payload", "envelope", NULL};
    int format = 0;

    if (!g_str_equal(url->scheme, "webhook"))
        return error_set(error, INBOX_ERROR_USAGE,
                         "%s:// is for sending; to receive, give webhook://ADDRESS:PORT/PATH",
                         url->scheme);
    if (url->user)
        return error_set(error, INBOX_ERROR_USAGE,
                         "a webhook:// URL cannot have a user or password; put the secret in "
                         "INBOX_WEBHOOK_SECRET");
    receiver->path = g_strconcat("/", url->path, NULL);
    if (g_str_has_suffix(receiver->path, "/"))
        receiver->path[strlen(receiver->path) - 1] = '\0';
    if (!url_check_parameters(url, parameters, transport_parameters, error) ||
        !url_choice(url, "format", formats, &format, error))
        return false;
    receiver->takes_envelopes = format;
    return sender_from_url(&receiver->sender, url, error);
}

static bool read_address(const struct receiver *receiver, const struct url *url, char **host,
                         int *port, GError **error)
{
    *port = -1;
    if (!url_split_host(url->hosts, host, port, NULL) || *port < 0 || !**host)
        return error_set(
            error, INBOX_ERROR_USAGE,
            "the URL must have an address and a port, as in webhook://127.0.0.1:8787/");
    return receiver->sender.proof != PROOF_NONE || tcp_is_loopback(*host) ||
           error_set(error, INBOX_ERROR_USAGE,
                     "verify=none would let anybody store messages, so it is only for loopback "
                     "addresses, and %s is not one",
                     *host);
}

/* Only a receiver for the same path and inbox may share the socket, as either may get a request. */
static bool start_server(struct receiver *receiver, const char *host, int port, GError **error)
{
    static const struct server_events events = {on_begun, on_arrived, on_refused};
    g_autofree char *identity = g_strconcat(receiver->path, " ", g_getenv("INBOX_CONSUMER"), NULL);
    g_autofree char *address = NULL;
    struct listener listener;

    if (!listener_join(&listener, host, port, identity, error))
        return false;
    address = tcp_describe(listener.fd, host);
    receiver->server =
        server_new(listener, MIN(source_rules(receiver->source)->max_bytes, MAX_BODY), &events,
                   receiver, error);
    if (receiver->server)
        log_info("listening", "listening on http://%s%s", address,
                 *receiver->path ? receiver->path : "/");
    return receiver->server;
}

static bool open_receiver(void *state, struct link *link, void *source, GError **error)
{
    struct receiver *receiver = state;
    g_autofree char *host = NULL;
    int port;

    receiver->link = link;
    receiver->source = source;
    link->peer = NULL;
    if (!read_url(receiver, link->url, error) ||
        !read_address(receiver, link->url, &host, &port, error) ||
        !keyring_init(&receiver->keyring, &receiver->sender, link->url, error) ||
        !start_server(receiver, host, port, error))
        return false;
    link_set_up(link);
    return true;
}

static void close_receiver(void *state)
{
    struct receiver *receiver = state;

    give_up_on_calls(receiver, 0);
    while (receiver->overdue.length)
        free_call(pop_call(&receiver->overdue));
    g_clear_pointer(&receiver->server, server_free);
    keyring_clear(&receiver->keyring);
    g_free(receiver->path);
    repeats_flush();
}

const struct source_driver http_source = {
    .link = {sizeof(struct receiver), open_receiver, step, close_receiver},
    .max_window = G_MAXUINT16,
    .stored = on_stored,
    .is_busy = is_busy,
    .is_receiving = is_receiving,
    .receipt = on_receipt,
};
