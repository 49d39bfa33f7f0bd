/*
 * How many messages to write ahead to one stream handler. Messages that it has read cannot be
 * recalled, and nothing tells whether it has begun them or only buffered them. So it gets only what
 * its answers justify: a tenth of a second's worth, up to a fixed count, plus enough to cover its
 * own latency. That number is its *window*.
 */
#pragma once

#include "process/options.h"
#include "process/policy/throughput.h"

/* A message that has lain unread in the pipe for this long is recalled: taken back out. */
#define PIPELINE_RECALL_MS 500

/* A silent stream that has read everything is offered at most one extra message per this time. */
#define PIPELINE_OFFER_MS 20

/* Set `options`, and leave the rest zero. The struct is kept when a stream's process restarts. */
struct pipeline {
    const struct process_options *options;
    struct throughput answered;
    int64_t latency_us; /* of an answer that waited behind no other; 0 until the first */
    int64_t heard_ms;   /* when it last answered, or was given work after having none */

    int64_t together;   /* the size of its last burst of answers, with no pause between them */
    bool works_singly;  /* of messages that were written together, it last answered just one */
    bool is_concurrent; /* it has answered out of order */

    int64_t stall_ms;         /* how long it was to be given nothing after the last recall */
    int64_t stalled_until_ms; /* when that stall ends, unless it answers first */
};

/* The verdicts that came in one turn. */
struct replies {
    int64_t count;
    int64_t latency_us; /* of the first verdict */
    bool out_of_order;
    bool left_some; /* a message written together with the last one answered is still unanswered */
};

/* Note that the stream had no messages, and is now given some. */
void pipeline_begin(struct pipeline *pipeline, int64_t now_ms);

void pipeline_note_replies(struct pipeline *pipeline, const struct replies *replies,
                           int64_t now_ms);

/*
 * Note that the stream's process died with `count` messages unanswered. They count as answered, or
 * else an outage would cost a new process for each message.
 */
void pipeline_note_failures(struct pipeline *pipeline, int64_t count);

/* Note that messages were recalled from the stream. */
void pipeline_note_recall(struct pipeline *pipeline, int64_t now_ms);

/* How many unanswered messages the stream should have, given that it now has `unanswered`. */
int64_t pipeline_window(struct pipeline *pipeline, int64_t unanswered, bool has_read_all,
                        int64_t now_ms);

/* How many of the stream's messages may be unread at once, or 0 if the window is limit enough. */
int64_t pipeline_most_unread(struct pipeline *pipeline, int64_t now_ms);
