/* Signed requests to one queue, many at once, from the link's loop. */
#pragma once

#include "transport/link.h"
#include "transport/sqs/account.h"

#include <curl/curl.h>

/*
 * Takes the answer to a request, with the `items` that api_call() was given. `reply` is NULL if
 * the request failed, and `error` then says why: return false to end the connection with it.
 */
typedef bool api_callback(void *state, GPtrArray *items, json_t *reply, GError **error);

struct api {
    struct link *link;
    void *state; /* for the callbacks */
    struct account account;
    bool renews; /* the keys come from renewal.h */
    char *name;  /* of the queue */
    char *queue_url;
    bool fifo;
    CURLM *multi;
    GQueue requests;
};

/* Start to find the queue. The link comes up once that is done, and only then may calls begin. */
bool api_open(struct api *api, struct link *link, void *state, GError **error);

/*
 * Send `arguments`, an object, with the queue's URL added. This takes ownership of `arguments` and
 * of `items`, which may be NULL. `action` is not copied. Once the link is up, a failed request is
 * tried a few more times with the keys read again, unless its content is at fault.
 */
void api_call(struct api *api, const char *action, json_t *arguments, api_callback *callback,
              GPtrArray *items);

/* Move the requests along, and call back for those that have ended. */
bool api_work(struct api *api, GError **error);

/* Call last in a step, to have the link wake for the requests. */
void api_listen(struct api *api);

/* The error code for keys that have expired or cannot be read. A service waits for new keys. */
enum inbox_error api_lack_of_keys(const struct api *api);

/* An entry of a batch, with its position as the id. */
json_t *api_entry(size_t position);

/* The entry with this position in a reply's list "Successful" or "Failed". NULL if none. */
json_t *api_find_entry(json_t *reply, const char *list, size_t position);

/* A member's text; "" if there is none. */
const char *api_text(const json_t *object, const char *name);

/* Abandon the requests, without calling back. */
void api_close(struct api *api);
