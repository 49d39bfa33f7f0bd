/*
 * An *item* is a leased message in the worker's hands, from its lease until its outcome is
 * recorded. It is in one place at a time (the backlog, a job slot, the judge, its run, the session,
 * or waiting for a permit), and only the part that has it changes it.
 */
#pragma once

#include "message/window.h"
#include "store/settle.h"

struct item {
    struct outcome
        outcome; /* what is to be recorded; first, so that the store can be given items */
    struct leased *leased;
    struct leased_items *siblings;
    GList link; /* in the one queue that it is in */

    const char *handler; /* the executable that --handlers chose */
    struct sends *sends; /* buffered by this attempt */
    struct trace *trace;
    struct group *rerun;   /* the group that it runs in once OUTCOME_AGAIN is recorded */
    struct permit *permit; /* under a stored rate, until this attempt has an outcome */
    struct key_run *run;   /* see runs.h; set until its outcome is passed on */
    int64_t leased_ms;
    int64_t expires_ms; /* never later than the message's real expiry; 0 for never */
    int64_t slotted_ms; /* when it was given to a job slot */
    int64_t started_us; /* when this attempt reached a handler; 0 until then */
    int64_t input_at;   /* where its envelope begins in a stream's input */
    int32_t immediate;  /* immediate retries so far */
    int32_t round;      /* its position among its tenant's items in the backlog */
    guint place;        /* in its run */
    bool has_followers; /* in its run */
    bool is_retracted;  /* its outcome does not count, since its run ended before it */
    bool has_used_permit;
    bool is_recorded; /* the outcome was committed with --sql, so the session skips it */
};

/* The items of one lease. The struct is freed with the last of them. */
struct leased_items {
    struct lease *lease;
    size_t left;
    struct item items[];
};

/* Items that run together, and with no others: a batch, some suspects, or an immediate retry. */
struct group {
    GPtrArray *items;
    enum window_mode mode;
    struct trial *trial; /* set if they are part of a group that failed; see policy/blame.h */
    size_t unrecorded;   /* OUTCOME_AGAINs yet to be recorded; a rerun may start at 0 */
};

/* Take over a lease that was asked for at `asked_ms`, and add its messages to `items`. */
void items_from_lease(struct lease *lease, int64_t asked_ms, int64_t now_ms, GQueue *items);

void item_free(struct item *item);

/* For sorting a GPtrArray of items. */
int item_compare_seqs(const void *a, const void *b);

static inline struct message *item_message(const struct item *item)
{
    return &item->leased->message;
}

/* Messages with no tenant are one tenant, whose name is empty. */
static inline const char *item_tenant(const struct item *item)
{
    return item_message(item)->tenant ? item_message(item)->tenant : "";
}

static inline bool item_has_expired(const struct item *item, int64_t now_ms)
{
    return item->expires_ms && item->expires_ms <= now_ms;
}

static inline struct log_subject item_subject(const struct item *item)
{
    return message_subject(item_message(item));
}

static inline void item_push(GQueue *queue, struct item *item)
{
    g_queue_push_tail_link(queue, &item->link);
}

/* Remove and return the first item, or NULL if there is none. */
static inline struct item *item_pop(GQueue *queue)
{
    GList *link = g_queue_pop_head_link(queue);

    return link ? link->data : NULL;
}

/* Move the last item of `from` to the front of `to`. */
static inline void item_move_last(GQueue *from, GQueue *to)
{
    g_queue_push_head_link(to, g_queue_pop_tail_link(from));
}

struct group *group_new(enum window_mode mode);

/* Free the group, but neither its items nor its trial. */
void group_free(struct group *group);
