#include "transport/http/clients.h"

#include "base/units.h"

#include <microhttpd.h>

#define LEAST_BODY_ROOM (16 * MIB)

/* libmicrohttpd's timeout restarts with each byte, so a slow client could stay for ever. */
#define REQUEST_MS 10000
#define BYTES_A_MS 64       /* each time this much body arrives, the request gets 1 ms more */
#define KEEP_ALIVE_MS 75000 /* longer than that of proxies in front, so that they close first */
#define LINGER_MS 2000
#define STOP_IDLE_MS 1000
#define STOP_RECEIVING_MS 4000

struct client *client_new(struct clients *all, int fd)
{
    struct client *client = g_new(struct client, 1);

    *client = (struct client){.all = all,
                              .fd = fd,
                              .since_ms = all->now_ms,
                              .allowed_ms = REQUEST_MS,
                              .link.data = client};
    g_queue_push_tail_link(&all->in_state[CLIENT_IDLE], &client->link);
    return client;
}

void client_free(struct client *client)
{
    client_drop_body(client);
    g_queue_unlink(&client->all->in_state[client->state], &client->link);
    g_free(client);
}

void client_enter(struct client *client, enum client_state state)
{
    static const int64_t allowed_ms[CLIENT_STATES] = {
        [CLIENT_IDLE] = KEEP_ALIVE_MS,
        [CLIENT_RECEIVING] = REQUEST_MS,
        [CLIENT_ANSWERING] = REQUEST_MS,
        [CLIENT_CUT] = LINGER_MS,
    };
    struct clients *all = client->all;

    g_queue_unlink(&all->in_state[client->state], &client->link);
    g_queue_push_tail_link(&all->in_state[state], &client->link);
    client->state = state;
    client->since_ms = all->now_ms;
    client->allowed_ms = allowed_ms[state];
    client->received = 0;
}

void client_drop_body(struct client *client)
{
    if (!client->request.body)
        return;
    client->all->body_bytes -= (int64_t)client->request.body->len;
    g_string_free(g_steal_pointer(&client->request.body), true);
}

/* libmicrohttpd sees the end of the connection in its next run. */
static void hang_up(struct client *client)
{
    client_drop_body(client);
    shutdown(client->fd, SHUT_RDWR);
    client_enter(client, CLIENT_CLOSED);
}

/* The library takes no answer in the middle of a body, so write this one to the socket. */
void client_cut(struct client *client, unsigned status, enum refusal_reason reason, const char *why)
{
    g_autofree char *answer = g_strdup_printf(
        "HTTP/1.1 %u %s\r\nConnection: close\r\n%sContent-Type: text/plain\r\n"
        "Content-Length: %zu\r\n\r\n%s\n",
        status, MHD_get_reason_phrase_for(status),
        status == MHD_HTTP_SERVICE_UNAVAILABLE ? "Retry-After: 1\r\n" : "", strlen(why) + 1, why);

    send(client->fd, answer, strlen(answer), MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(client->fd, SHUT_WR);
    client_drop_body(client);
    client_enter(client, CLIENT_CUT);
    /* A request that already has an answer was counted then, if it should be. */
    if (!client->answer)
        client->all->refused(client->all->data, reason, why);
}

bool client_admits_body(struct client *client, guint64 length)
{
    g_autofree char *why = NULL;

    if (length <= (guint64)client->all->max_body)
        return true;
    why = g_strdup_printf("its body is longer than the limit of %" G_GINT64_FORMAT " bytes",
                          client->all->max_body);
    client_cut(client, MHD_HTTP_CONTENT_TOO_LARGE, REFUSED_SIZE, why);
    return false;
}

/* The client with the greatest product of body size and age, so fast or small ones are spared. */
static struct client *costliest_client(const struct clients *all)
{
    struct client *costliest = NULL;
    int64_t most = 0;

    for (const GList *link = all->in_state[CLIENT_RECEIVING].head; link; link = link->next) {
        struct client *client = link->data;
        const GString *body = client->request.body;
        int64_t cost = body ? (int64_t)body->len * (all->now_ms - client->since_ms + 1) : 0;

        if (cost > most) {
            costliest = client;
            most = cost;
        }
    }
    return costliest;
}

void client_receive(struct client *client, struct span bytes)
{
    struct clients *all = client->all;
    struct client *costliest;

    client->received += (int64_t)bytes.length;
    client->allowed_ms = REQUEST_MS + client->received / BYTES_A_MS;
    if (!client_admits_body(client, (guint64)client->received) || !client->request.body)
        return;
    span_append_sparingly(client->request.body, bytes);
    all->body_bytes += (int64_t)bytes.length;
    while (all->body_bytes > MAX(2 * all->max_body, LEAST_BODY_ROOM) &&
           (costliest = costliest_client(all)))
        client_cut(costliest, MHD_HTTP_SERVICE_UNAVAILABLE, REFUSED_BUSY,
                   "too many large bodies are being received at once");
}

guint clients_count(const struct clients *all)
{
    guint count = 0;

    for (int state = 0; state < CLIENT_CLOSED; state++)
        count += all->in_state[state].length;
    return count;
}

void clients_close_stalest(struct clients *all)
{
    struct client *stalest = NULL;

    for (int state = 0; state < CLIENT_CLOSED; state++) {
        struct client *first = g_queue_peek_head(&all->in_state[state]);

        if (state != CLIENT_WAITING && first && (!stalest || first->since_ms < stalest->since_ms))
            stalest = first;
    }
    if (stalest)
        hang_up(stalest);
}

static bool is_late(const struct client *client)
{
    const struct clients *all = client->all;
    int64_t last_ms = client->state == CLIENT_IDLE ? STOP_IDLE_MS : STOP_RECEIVING_MS;

    return all->now_ms >= client->since_ms + client->allowed_ms ||
           (all->stopped_ms && client->state <= CLIENT_RECEIVING &&
            all->now_ms >= all->stopped_ms + last_ms);
}

void clients_close_late(struct clients *all)
{
    for (int state = 0; state < CLIENT_CLOSED; state++) {
        GList *next = state == CLIENT_WAITING ? NULL : all->in_state[state].head;

        while (next) {
            struct client *client = next->data;

            next = next->next;
            if (is_late(client) && state == CLIENT_RECEIVING)
                client_cut(client, MHD_HTTP_REQUEST_TIMEOUT, REFUSED_OTHER,
                           "it arrived too slowly");
            else if (is_late(client))
                hang_up(client);
        }
    }
}
