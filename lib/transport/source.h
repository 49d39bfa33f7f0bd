/*
 * The source's side of its protocol with inbox-ingest: envelopes out, receipts in. A driver only
 * takes deliveries from its broker, and acknowledges the ones that it is told are stored.
 */
#pragma once

#include "message/source_event.h"
#include "transport/delivery.h"
#include "transport/link.h"

struct source;

struct source_driver {
    struct link_driver link;
    int max_window; /* the most deliveries that its broker lets it hold */

    /*
     * The delivery that was emitted with `tag` is committed. These come in order, and never for
     * an earlier connection. The acknowledgement may wait for the next step().
     */
    void (*stored)(void *state, void *tag);

    /* Whether acknowledgements are still on their way. NULL if close() sees to them. */
    bool (*is_busy)(void *state);

    /*
     * Asked after a stop, until it first says no: whether deliveries that the broker has already
     * counted are still arriving. They are then printed too. It must wake the link. May be NULL.
     */
    bool (*is_receiving)(void *state);

    /* Each receipt of that delivery, before stored(). May be NULL. */
    void (*receipt)(void *state, void *tag, struct span line);
};

/* Run until stopped, or until the limit. */
bool source_run(const struct source_driver *driver, const struct url *url, GError **error);

/* The most deliveries to hold without a receipt: the URL's prefetch, or ample for the batches. */
int source_window(const struct source *source);

/* How many more deliveries to take now. 0 while the window or the pipe is full, and at the end. */
int source_room(const struct source *source);

/* Whether the reader is so far behind that even deliveries within the window should wait. */
bool source_is_backed_up(const struct source *source);

/* Whether it will never take another. */
bool source_is_ending(const struct source *source);

/* An empty delivery to fill in. */
struct delivery *source_begin(struct source *source);

/*
 * Print that delivery, whose `body.data` is NULL if it has no body at all. Not to be called once
 * source_is_ending(). The driver owns `tag`.
 */
void source_emit(struct source *source, struct span body, void *tag);

/* The same for a delivery that is `count` envelopes already, each with its newline. */
void source_emit_envelopes(struct source *source, struct span lines, size_t count, void *tag);

/* What the URL and inbox-ingest ask of deliveries. */
const struct delivery_rules *source_rules(const struct source *source);

/* So many senders were turned away. */
void source_refused(struct source *source, enum refusal_reason reason, int64_t count);

/* The broker will send no more until there are receipts, so the batch must not wait to fill. */
void source_flush(struct source *source);

/* Whether no delivery can come although the link is up, as while a group is rebalancing. */
void source_set_waiting(struct source *source, bool waiting);

/* A stored delivery could not be acknowledged, and will come again as a duplicate. */
void source_ack_failed(struct source *source);
