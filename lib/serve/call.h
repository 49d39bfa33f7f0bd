/* A request that has been admitted, and the helpers that the routes share. */
#pragma once

#include "cli/cli.h"
#include "serve/exchange.h"
#include "serve/service.h"

#define CALL_DEFAULT_TIMEOUT_MS 30000

struct call {
    struct service *service;
    struct store *store;   /* NULL for a route that has no pool */
    const char *inbox;     /* from the request; else the service's */
    GPtrArray *parameters; /* in order, each a GStrv of its name and its value */
    struct exchange *exchange;
};

/* Split and unescape a query string, into the form of `parameters` in struct call. */
GPtrArray *call_split_query(const char *query, GError **error);

/* Read the parameters into `groups`, and refuse unknown ones. `cli` owns the resulting strings. */
bool call_read_query(const struct call *call, struct cli *cli, const struct cli_group *groups,
                     GError **error);

/* Refuse any parameter, for a route that takes none. */
bool call_check_no_parameters(const struct call *call, GError **error);

bool call_read_seq(const char *text, int64_t *seq, GError **error);

/* Parse seqs into a sorted array of int64_t. */
GArray *call_read_seqs(const GPtrArray *texts, GError **error);

bool call_check_timeout(int64_t timeout_ms, GError **error);

/* Fail with INBOX_ERROR_NOT_FOUND unless the inbox exists. */
bool call_check_inbox(const struct call *call, GError **error);

/* A request's wait for workers. Declare it `g_auto(wait_slot_t) slot = WAIT_SLOT_INIT;`. */
typedef struct wait_slot {
    int64_t timeout_ms;
    struct service *service; /* set once the slot is taken */
} wait_slot_t;

#define WAIT_SLOT_INIT                                                                             \
    {                                                                                              \
        .timeout_ms = CALL_DEFAULT_TIMEOUT_MS                                                      \
    }

/* The parameter `timeout`, for a struct wait_slot. */
extern const struct cli_option wait_slot_options[];

/* Fails if too many requests already wait, since others, above all a resume, need connections. */
bool wait_slot_take(struct wait_slot *slot, const struct call *call, GError **error);

void wait_slot_clear(struct wait_slot *slot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(wait_slot_t, wait_slot_clear)
