/*
 * An HTTP server that faces the internet, run from a link's loop. It keeps the limits on
 * connections, sizes and time that inbox-http(1) states, and knows nothing of webhooks.
 */
#pragma once

#include "message/source_event.h"
#include "transport/http/listener.h"
#include "transport/http/request.h"
#include "transport/link.h"

struct server;

struct server_events {
    /* The headers have come. Unless this answers the request, its body is read. */
    void (*begun)(void *data, struct request *request);

    /* The body has come. The request stays valid until it is answered, in this call or later. */
    void (*arrived)(void *data, struct request *request);

    /* The server has refused a request by itself. */
    void (*refused)(void *data, enum refusal_reason reason, const char *why);
};

/* Takes ownership of the listener, even on failure. */
struct server *server_new(struct listener listener, int64_t max_body,
                          const struct server_events *events, void *data, GError **error);

/* Every request that has arrived must be answered before this is called. */
void server_free(struct server *server);

/* Do what is due without blocking, and say what to wake for. */
void server_step(struct server *server, struct link *link);

/* `body` is copied. The caller must not use the request afterwards. */
void server_answer(struct request *request, unsigned status, const char *content_type,
                   struct span body);

/* The body of a request that has arrived is no longer needed. */
void server_drop_body(struct request *request);

/* Stop listening, and give the connections a last, short time for their requests. */
void server_stop_listening(struct server *server);

/* After server_stop_listening(): whether a request may still arrive. */
bool server_is_receiving(const struct server *server);

/* Whether a request may still arrive, or an answer is owed or not yet written. */
bool server_is_busy(const struct server *server);
