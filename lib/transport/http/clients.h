/* A server's connections, and the limits on how long each may stay and how much they may hold. */
#pragma once

#include "message/source_event.h"
#include "transport/http/request.h"

/* In the order that a request passes through them. From CLIENT_CUT on, no request follows. */
enum client_state {
    CLIENT_IDLE,
    CLIENT_RECEIVING,
    CLIENT_WAITING, /* for its answer; this state has no time limit */
    CLIENT_ANSWERING,
    CLIENT_CUT, /* refused; input is read and dropped, so that no reset overtakes our answer */
    CLIENT_CLOSED,
    CLIENT_STATES,
};

struct clients {
    /* The server's. */
    int64_t max_body;
    int64_t now_ms;
    int64_t stopped_ms; /* 0 until the server stops */
    void (*refused)(void *data, enum refusal_reason reason, const char *why);
    void *data;

    GQueue in_state[CLIENT_STATES]; /* each ordered by time in that state, longest first */
    int64_t body_bytes;             /* of all their requests */
};

struct client {
    struct request request; /* first, so that a request can be cast to its client */

    /* The server's. */
    struct MHD_Connection *connection;
    struct MHD_Response *answer; /* NULL until the request has one */
    unsigned status;

    struct clients *all;
    int fd;
    enum client_state state;
    int64_t since_ms; /* when it entered that state */
    int64_t allowed_ms;
    int64_t received; /* of the body */
    GList link;
};

/* libmicrohttpd still owns the descriptor. */
struct client *client_new(struct clients *all, int fd);
void client_free(struct client *client);

void client_enter(struct client *client, enum client_state state);

/* Whether a body of this length is allowed. If not, the client is cut off. */
bool client_admits_body(struct client *client, guint64 length);

/* Add to the body, if it is being kept. This client or others may be cut off to limit memory. */
void client_receive(struct client *client, struct span bytes);

void client_drop_body(struct client *client);

/* Refuse the request that is being received, and close the connection. */
void client_cut(struct client *client, unsigned status, enum refusal_reason reason,
                const char *why);

/* The number of clients that have not been closed. */
guint clients_count(const struct clients *all);

/* Close the client that has been in its state longest, other than those in CLIENT_WAITING. */
void clients_close_stalest(struct clients *all);

void clients_close_late(struct clients *all);
