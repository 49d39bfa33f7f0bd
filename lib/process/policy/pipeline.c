#include "process/policy/pipeline.h"

#define AHEAD_MS 100
#define MOST_AHEAD 512

/* The most *offers*: messages beyond its window that a silent stream is given (count_offers()). */
#define MOST_OFFERS 256
#define MOST_OFFERS_IF_SLOW 16
#define UNUSUAL_SILENCE_MS 1000

#define LEAST_STALL_MS 1000
#define MOST_STALL_MS 60000

void pipeline_begin(struct pipeline *pipeline, int64_t now_ms)
{
    pipeline->heard_ms = now_ms;
}

/*
 * The lowest latency seen is the true one, since any higher one includes time spent behind messages
 * that we chose to write ahead. But a long silence before an answer shows that the work has become
 * slower.
 */
static void note_latency(struct pipeline *pipeline, int64_t latency_us, int64_t silence_ms)
{
    if (!pipeline->latency_us || latency_us < pipeline->latency_us)
        pipeline->latency_us = MAX(latency_us, 1);
    if (silence_ms >= AHEAD_MS)
        pipeline->latency_us = MAX(pipeline->latency_us, MIN(silence_ms * 1000, latency_us));
}

void pipeline_note_replies(struct pipeline *pipeline, const struct replies *replies, int64_t now_ms)
{
    note_latency(pipeline, replies->latency_us, now_ms - pipeline->heard_ms);
    throughput_add(&pipeline->answered, replies->count);
    if (now_ms - pipeline->heard_ms >= PIPELINE_OFFER_MS)
        pipeline->together = 0;
    pipeline->together += replies->count;
    pipeline->works_singly =
        pipeline->together == 1 && (pipeline->works_singly || replies->left_some);
    pipeline->is_concurrent |= replies->out_of_order;
    pipeline->heard_ms = now_ms;
    pipeline->stall_ms = pipeline->stalled_until_ms = 0;
}

void pipeline_note_failures(struct pipeline *pipeline, int64_t count)
{
    throughput_add(&pipeline->answered, count);
}

void pipeline_note_recall(struct pipeline *pipeline, int64_t now_ms)
{
    pipeline->stall_ms = CLAMP(2 * pipeline->stall_ms, LEAST_STALL_MS, MOST_STALL_MS);
    pipeline->stalled_until_ms = now_ms + pipeline->stall_ms;
}

static int64_t period_us(const struct pipeline *pipeline)
{
    return AHEAD_MS * 1000 + 2 * pipeline->latency_us;
}

static int64_t count_answered(struct pipeline *pipeline, int64_t now_ms)
{
    return throughput_in(&pipeline->answered, period_us(pipeline) / 1000, now_ms);
}

/* How many messages the stream answers in AHEAD_MS. */
static int64_t count_ahead(struct pipeline *pipeline, int64_t now_ms)
{
    return count_answered(pipeline, now_ms) * AHEAD_MS * 1000 / period_us(pipeline);
}

/*
 * A stream that reads on without answering may be gathering messages, or handling many at once. One
 * that answers in order is more likely just slow, until it has been silent for unusually long.
 */
static int64_t count_offers(const struct pipeline *pipeline, int64_t unanswered, int64_t now_ms)
{
    int64_t silence_ms = now_ms - pipeline->heard_ms;
    int64_t offers = MIN(silence_ms / PIPELINE_OFFER_MS, unanswered);
    bool seems_slow = pipeline->latency_us && !pipeline->is_concurrent &&
                      silence_ms < UNUSUAL_SILENCE_MS + 2 * pipeline->latency_us / 1000;

    if (pipeline->options->to_url || pipeline->options->lease_size)
        return offers;
    return MIN(offers, seems_slow ? MOST_OFFERS_IF_SLOW : MOST_OFFERS);
}

int64_t pipeline_window(struct pipeline *pipeline, int64_t unanswered, bool has_read_all,
                        int64_t now_ms)
{
    const struct process_options *options = pipeline->options;
    int64_t offers = has_read_all ? count_offers(pipeline, unanswered, now_ms) : 0;
    int64_t window = count_answered(pipeline, now_ms);

    if (options->lease_size)
        return (options->lease_size + options->jobs - 1) / options->jobs + offers;
    if (unanswered && now_ms < pipeline->stalled_until_ms)
        return 1;
    if (!options->to_url) /* a transport begins all that it reads */
        window -= MAX(count_ahead(pipeline, now_ms) - MOST_AHEAD, 0);
    return MAX(window, 1) + offers;
}

/*
 * If the window mostly covers latency, the pipe must not hold all of it at once, or a stream that
 * buffers its input would take it all. But a stream that handles all that it finds in one go must
 * find more each time, so that its bursts can grow.
 */
int64_t pipeline_most_unread(struct pipeline *pipeline, int64_t now_ms)
{
    bool is_slow = pipeline->latency_us >= PIPELINE_RECALL_MS * INT64_C(1000);

    if (pipeline->options->lease_size || period_us(pipeline) < 2 * AHEAD_MS * INT64_C(1000))
        return 0;
    return MAX(count_ahead(pipeline, now_ms),
               is_slow && pipeline->works_singly ? 1 : 2 * pipeline->together);
}
