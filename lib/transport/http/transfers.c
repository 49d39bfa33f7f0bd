#include "transport/http/transfers.h"

#include "os/descriptors.h"

#include <poll.h>

#define READ_BYTES KIB /* at a time. Most answers are short, and there may be a thousand */
#define RETRY_AFTER "Retry-After:"

/* A libcurl handle and its buffers, reused for one request after another. */
struct transfer {
    CURL *easy;
    GList link;
    char problem[CURL_ERROR_SIZE];

    void *tag;
    struct curl_slist *headers;
    size_t received;
    GString *body;
    char *retry_after;
};

struct transfers {
    const struct destination *destination;
    transfer_ended *ended;
    void *data;
    CURLM *multi;
    GArray *sockets; /* struct pollfd, at each descriptor's number; -1 where it is not watched */
    int64_t due_ms;  /* when libcurl wants to be called; G_MAXINT64 for never */
    GQueue busy;
    GQueue spare;
};

static size_t count_received(struct transfer *transfer, size_t count)
{
    transfer->received += count;
    return transfer->received <= REPLY_MAX_BYTES ? count : 0;
}

static size_t on_header(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *data)
{
    struct transfer *transfer = data;
    size_t skip = strlen(RETRY_AFTER);

    if (!transfer->retry_after && span_begins_like((struct span){bytes, count}, RETRY_AFTER))
        transfer->retry_after = g_strndup(bytes + skip, count - skip);
    return count_received(transfer, count);
}

static size_t on_body(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *data)
{
    struct transfer *transfer = data;

    if (!transfer->body)
        transfer->body = g_string_new(NULL);
    span_append(transfer->body,
                (struct span){bytes, MIN(count, VERDICT_MAX_RESULT + 1 - transfer->body->len)});
    return count_received(transfer, count);
}

/*
 * If a reused connection closes with no answer, libcurl sends the request again. Make it use a new
 * connection for that, or a request that crashes the application would be repeated on each
 * connection in the pool.
 */
static int on_sending(void *easy, G_GNUC_UNUSED char *their_address,
                      G_GNUC_UNUSED char *our_address, G_GNUC_UNUSED int their_port,
                      G_GNUC_UNUSED int our_port)
{
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    return CURL_PREREQFUNC_OK;
}

static struct transfer *transfer_new(const struct destination *destination)
{
    struct transfer *transfer = g_new(struct transfer, 1);
    CURL *easy = curl_easy_init();

    *transfer = (struct transfer){easy, .link.data = transfer};
    curl_easy_setopt(easy, CURLOPT_CURLU, destination->address);
    curl_easy_setopt(easy, CURLOPT_USERNAME, destination->user);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, destination->password);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)destination->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)LINK_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)READ_BYTES);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)(16 * KIB));
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, easy);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->problem);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    if (destination->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, destination->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    return transfer;
}

void transfers_start(struct transfers *transfers, struct post post, void *tag)
{
    struct transfer *transfer = transfers->spare.length
                                    ? g_queue_pop_tail_link(&transfers->spare)->data
                                    : transfer_new(transfers->destination);

    transfer->tag = tag;
    transfer->headers = post.headers;
    curl_easy_setopt(transfer->easy, CURLOPT_FRESH_CONNECT, 0L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, post.headers);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post.body.length);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS, post.body.data);
    g_queue_push_tail_link(&transfers->busy, &transfer->link);
    curl_multi_add_handle(transfers->multi, transfer->easy);
}

static void put_aside(struct transfers *transfers, struct transfer *transfer)
{
    curl_multi_remove_handle(transfers->multi, transfer->easy);
    g_clear_pointer(&transfer->headers, curl_slist_free_all);
    g_clear_pointer(&transfer->retry_after, g_free);
    if (transfer->body)
        g_string_free(g_steal_pointer(&transfer->body), true);
    transfer->received = 0;
    g_queue_unlink(&transfers->busy, &transfer->link);
    g_queue_push_tail_link(&transfers->spare, &transfer->link);
}

void transfers_break_off(struct transfers *transfers, const void *tag)
{
    const GList *link = transfers->busy.head;

    while (link && ((struct transfer *)link->data)->tag != tag)
        link = link->next;
    if (link)
        put_aside(transfers, link->data);
}

/* If a reused connection turns out to be closed, libcurl tries a new one, which may fail too. */
static bool was_unsent(const struct transfer *transfer, CURLcode code)
{
    long sent = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
    return code != CURLE_OK &&
           (!sent || code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
            code == CURLE_SSL_CONNECT_ERROR);
}

static char *describe_failure(const struct transfers *transfers, const struct transfer *transfer,
                              CURLcode code)
{
    const struct destination *destination = transfers->destination;
    g_autofree char *timeout = duration_format(destination->timeout_ms);

    if (code == CURLE_OPERATION_TIMEDOUT)
        return g_strdup_printf("the request to %s timed out after %s", destination->name, timeout);
    return g_strdup_printf("the answer from %s is broken: %s", destination->name,
                           *transfer->problem ? transfer->problem : curl_easy_strerror(code));
}

static void finish(struct transfers *transfers, struct transfer *transfer, CURLcode code)
{
    bool is_setup = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    bool was_cut_off = transfer->received > REPLY_MAX_BYTES && transfer->body;
    struct reply reply = {
        .retry_after = transfer->retry_after,
        .body = transfer->body ? span_of_string(transfer->body) : span_of(""),
    };
    g_autofree char *failure = NULL;
    g_autoptr(GError) unsent = NULL;

    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &reply.content_type);
    if (is_setup || was_unsent(transfer, code))
        error_set(&unsent, is_setup ? INBOX_ERROR_SETUP : INBOX_ERROR_UNAVAILABLE,
                  "no connection to %s: %s", transfers->destination->name,
                  *transfer->problem ? transfer->problem : curl_easy_strerror(code));
    else if (code != CURLE_OK && !was_cut_off)
        failure = describe_failure(transfers, transfer, code);
    reply.failure = failure;
    transfers->ended(transfers->data, transfer->tag, &reply, unsent);
    put_aside(transfers, transfer);
}

static int on_socket(G_GNUC_UNUSED CURL *easy, curl_socket_t fd, int what, void *data,
                     G_GNUC_UNUSED void *socket_data)
{
    GArray *sockets = ((struct transfers *)data)->sockets;

    while (sockets->len <= (guint)fd)
        g_array_append_vals(sockets, &(struct pollfd){.fd = -1}, 1);
    g_array_index(sockets, struct pollfd, fd) = (struct pollfd){
        .fd = what == CURL_POLL_REMOVE ? -1 : fd,
        .events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0),
    };
    return 0;
}

static int on_timer(G_GNUC_UNUSED CURLM *multi, long wait_ms, void *data)
{
    ((struct transfers *)data)->due_ms = wait_ms < 0 ? G_MAXINT64 : clock_ms() + wait_ms;
    return 0;
}

static int mask_of(int events)
{
    return (events & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
           (events & POLLOUT ? CURL_CSELECT_OUT : 0) | (events & POLLERR ? CURL_CSELECT_ERR : 0);
}

/* Use poll(): libcurl registers a socket anew for each request, which costs epoll two calls. */
static void serve_sockets(struct transfers *transfers)
{
    GArray *sockets = transfers->sockets;
    int running;

    poll((struct pollfd *)(void *)sockets->data, sockets->len, 0);
    for (guint fd = 0; fd < sockets->len; fd++) {
        int events = g_array_index(sockets, struct pollfd, fd).revents;

        if (events)
            curl_multi_socket_action(transfers->multi, (int)fd, mask_of(events), &running);
    }
}

void transfers_step(struct transfers *transfers, struct link *link)
{
    int count;

    serve_sockets(transfers);
    if (clock_ms() >= transfers->due_ms)
        curl_multi_socket_action(transfers->multi, CURL_SOCKET_TIMEOUT, 0, &count);
    for (const CURLMsg *news; (news = curl_multi_info_read(transfers->multi, &count));) {
        void *transfer;

        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(transfers, transfer, news->data.result);
    }
    for (guint fd = 0; fd < transfers->sockets->len; fd++) {
        const struct pollfd *socket = &g_array_index(transfers->sockets, struct pollfd, fd);

        if (socket->fd >= 0)
            link_wake_on(link, socket->fd, socket->events);
    }
    if (transfers->busy.length)
        link_wake_within(link, transfers->due_ms - clock_ms());
}

int64_t transfers_under_way(const struct transfers *transfers)
{
    return transfers->busy.length;
}

struct transfers *transfers_new(const struct destination *destination, transfer_ended *ended,
                                void *data)
{
    struct transfers *transfers = g_new(struct transfers, 1);

    /* A connecting request may have a socket for IPv4, one for IPv6, and two for the resolver. */
    descriptors_reserve(4 * (size_t)destination->jobs);
    *transfers = (struct transfers){destination,
                                    ended,
                                    data,
                                    curl_multi_init(),
                                    g_array_new(false, false, sizeof(struct pollfd)),
                                    .due_ms = G_MAXINT64};
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_MAXCONNECTS, (long)destination->jobs);
    curl_multi_setopt(transfers->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    return transfers;
}

void transfers_free(struct transfers *transfers)
{
    while (transfers->busy.length)
        put_aside(transfers, transfers->busy.head->data);
    while (transfers->spare.length) {
        struct transfer *transfer = g_queue_pop_head_link(&transfers->spare)->data;

        curl_easy_cleanup(transfer->easy);
        g_free(transfer);
    }
    curl_multi_cleanup(transfers->multi);
    g_array_unref(transfers->sockets);
    g_free(transfers);
}
