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
     * Whether deliveries that the broker has already counted are still arriving, so that they can
     * be printed too. Called after a stop is requested, until it first returns false. It must
     * arrange for the link to wake. May be NULL.
     */
    bool (*is_receiving)(void *state);

    /* Called with each receipt for the delivery with `tag`, before stored(). May be NULL. */
    void (*receipt)(void *state, void *tag, struct span line);
};

/* Run until stopped, or until INBOX_LIMIT is reached. */
bool source_run(const struct source_driver *driver, const struct url *url, GError **error);

/*
 * The window: the most deliveries to hold without a receipt. It is the URL's prefetch, or else
 * enough for several batches, and shrinks to what is left of INBOX_LIMIT.
 */
int source_window(const struct source *source);

/* How many more deliveries to take now. 0 while the window or the pipe is full, and at the end. */
int source_room(const struct source *source);

/* Whether inbox-ingest is so far behind that even deliveries within the window should wait. */
bool source_is_backed_up(const struct source *source);

/* Whether the source will take no more deliveries. */
bool source_is_ending(const struct source *source);

/* An empty delivery to fill in. */
struct delivery *source_begin(struct source *source);

/*
 * Print the delivery that source_begin() returned. `body.data` is NULL if it has no body at all. Do
 * not call this once source_is_ending(). The driver owns `tag`.
 */
void source_emit(struct source *source, struct span body, void *tag);

/* Like source_emit(), for a delivery that is already `count` envelopes, each with its newline. */
void source_emit_envelopes(struct source *source, struct span lines, size_t count, void *tag);

/* What the URL and inbox-ingest ask of deliveries. */
const struct delivery_rules *source_rules(const struct source *source);

/* Tell inbox-ingest that `count` requests were refused. */
void source_refused(struct source *source, enum refusal_reason reason, int64_t count);

/* Have inbox-ingest commit without filling its batch, as when the broker waits for receipts. */
void source_flush(struct source *source);

/* Say whether deliveries cannot come although the link is up, as while a group is rebalancing. */
void source_set_waiting(struct source *source, bool waiting);

/* A stored delivery could not be acknowledged, and will come again as a duplicate. */
void source_ack_failed(struct source *source);
