/*
 * How much to write ahead to one stream. What it has read cannot be called back, and nothing tells
 * whether it has begun those messages or only buffered them, so it gets what its answers justify:
 * a tenth of a second's worth, up to a count, and what it needs to cover its own latency.
 */
#pragma once

#include "process/options.h"
#include "process/policy/throughput.h"

/* A message that has lain unread in the pipe for this long is called back. */
#define PIPELINE_RECALL_MS 500

/* A silent stream that has read everything is offered at most one message for each such time. */
#define PIPELINE_OFFER_MS 20

/* Set `options`, and leave the rest zero. It outlasts the stream's processes. */
struct pipeline {
    const struct process_options *options;
    struct throughput answered;
    int64_t latency_us; /* of an answer that waited behind no other; 0 until the first */
    int64_t heard_ms;   /* when it last answered, or was given work after having none */

    int64_t together;   /* how many it last answered with no pause between them */
    bool works_singly;  /* of messages that were written together, it last answered just one */
    bool is_concurrent; /* it has answered out of order */

    int64_t stall_ms;         /* how long it got nothing after the last recall */
    int64_t stalled_until_ms; /* when that ends, unless it answers first */
};

/* The verdicts that came in one turn. */
struct replies {
    int64_t count;
    int64_t latency_us; /* of the first */
    bool out_of_order;
    bool left_some; /* of those that were written together with the last one answered */
};

/* The stream had nothing, and is given work. */
void pipeline_begin(struct pipeline *pipeline, int64_t now_ms);

void pipeline_note_replies(struct pipeline *pipeline, const struct replies *replies,
                           int64_t now_ms);

/* Its process died with these. They count too, or an outage would cost a process for each one. */
void pipeline_note_failures(struct pipeline *pipeline, int64_t count);

/* Messages were called back from it. */
void pipeline_note_recall(struct pipeline *pipeline, int64_t now_ms);

/* How many unanswered messages it should have, given how many it has. */
int64_t pipeline_window(struct pipeline *pipeline, int64_t unanswered, bool has_read_all,
                        int64_t now_ms);

/* How many of them may be unread at once, or 0 if the window is limit enough. */
int64_t pipeline_most_unread(struct pipeline *pipeline, int64_t now_ms);
