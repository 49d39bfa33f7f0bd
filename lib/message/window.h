/*
 * When a batch is ready, and how many messages a rate limit lets start. The caller passes in the
 * time.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum window_mode {
    WINDOW_OPEN, /* it waits for more */
    WINDOW_SIZE,
    WINDOW_TIME,
    WINDOW_FORCED,
};

/* The limits at which a batch that is filling becomes ready. */
struct window {
    int64_t size;
    int64_t wait_ms;
};

/* `first_ms` is when the first of the `count` messages came: later ones never extend the wait. */
enum window_mode window_check(const struct window *window, int64_t count, int64_t first_ms,
                              int64_t now_ms, bool forced);

/* The word for INBOX_BATCH_MODE. */
const char *window_mode_name(enum window_mode mode);

/* At most `limit` starts in any `period_ms`. A `limit` of 0 is none. Leave the rest zero. */
struct rate {
    int64_t limit;
    int64_t period_ms;
    int64_t started; /* within the last period */
    GQueue bursts;   /* the starts in `started`, grouped by time, oldest first */
};

/* How many may start now. */
int64_t rate_room(struct rate *rate, int64_t now_ms);

void rate_spend(struct rate *rate, int64_t count, int64_t now_ms);

/* Undo one start that rate_spend() counted at `spent_ms`, because the message did not start. */
void rate_refund(struct rate *rate, int64_t spent_ms);

/* When rate_room() next grows, or 0 if no starts are counted against the limit. */
int64_t rate_next_ms(const struct rate *rate);

void rate_clear(struct rate *rate);
