#include "message/window.h"

struct burst {
    int64_t over_ms; /* when it stops counting */
    int64_t count;
};

enum window_mode window_check(const struct window *window, int64_t count, int64_t first_ms,
                              int64_t now_ms, bool forced)
{
    if (count == 0)
        return WINDOW_OPEN;
    if (count >= window->size)
        return WINDOW_SIZE;
    if (now_ms - first_ms >= window->wait_ms)
        return WINDOW_TIME;
    return forced ? WINDOW_FORCED : WINDOW_OPEN;
}

const char *window_mode_name(enum window_mode mode)
{
    return mode == WINDOW_SIZE ? "size" : mode == WINDOW_TIME ? "time" : "forced";
}

int64_t rate_room(struct rate *rate, int64_t now_ms)
{
    const struct burst *oldest;

    if (!rate->limit)
        return G_MAXINT64;
    while ((oldest = g_queue_peek_head(&rate->bursts)) && oldest->over_ms <= now_ms) {
        rate->started -= oldest->count;
        g_free(g_queue_pop_head(&rate->bursts));
    }
    return rate->limit - rate->started;
}

/*
 * When a start stops counting against the limit. Rounding up to a thousandth of the period bounds
 * the number of bursts in memory, and can only slow the rate.
 */
static int64_t over_at(const struct rate *rate, int64_t started_ms)
{
    int64_t grain_ms = rate->period_ms / 1000 + 1;

    return (started_ms / grain_ms + 1) * grain_ms + rate->period_ms;
}

void rate_spend(struct rate *rate, int64_t count, int64_t now_ms)
{
    struct burst *newest = g_queue_peek_tail(&rate->bursts);
    int64_t over_ms = over_at(rate, now_ms);

    if (!rate->limit)
        return;
    if (!newest || newest->over_ms != over_ms) {
        newest = g_new0(struct burst, 1);
        newest->over_ms = over_ms;
        g_queue_push_tail(&rate->bursts, newest);
    }
    newest->count += count;
    rate->started += count;
}

void rate_refund(struct rate *rate, int64_t spent_ms)
{
    int64_t over_ms = over_at(rate, spent_ms);

    for (GList *link = rate->bursts.tail; link; link = link->prev) {
        struct burst *burst = link->data;

        if (burst->over_ms == over_ms) {
            burst->count--;
            rate->started--;
            return;
        }
    }
}

int64_t rate_next_ms(const struct rate *rate)
{
    return rate->bursts.head ? ((const struct burst *)rate->bursts.head->data)->over_ms : 0;
}

void rate_clear(struct rate *rate)
{
    g_queue_clear_full(&rate->bursts, g_free);
}
