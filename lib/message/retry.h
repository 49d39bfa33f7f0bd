/* What follows a failure: of one message, and of several together. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum retry_backoff {
    BACKOFF_EXPONENTIAL,
    BACKOFF_FIXED,
};

struct retry_policy {
    int64_t max_attempts;
    int64_t immediate_retries;
    int64_t delay_ms;
    int64_t max_delay_ms;
    enum retry_backoff backoff;
    bool no_jitter;
};

/*
 * The retry delay after this many counted failures (1 or more). `chance`, a random number in [0,
 * 1), chooses the jitter, which moves the delay by up to a fifth either way and never above
 * `max_delay_ms`.
 */
int64_t retry_delay_ms(const struct retry_policy *policy, int64_t failures, double chance);

/* The state of retry_draw(), which covers the failures of the current second. Start it zeroed. */
struct retry_draws {
    int64_t since_ms;
    int64_t count;
    int64_t shares_left; /* how many more failures get this chance */
    double chance;
};

/*
 * Draw a `chance` for retry_delay_ms(). The first few dozen failures in a second each get their
 * own. Later failures share a draw in growing groups of up to RETRY_MAX_SHARING, since the store
 * keeps messages that are due at the same time in one ticket (one row; see lib/README.md).
 */
double retry_draw(struct retry_draws *draws, GRand *rand, int64_t now_ms);

#define RETRY_MAX_SHARING 100

enum retry_step {
    RETRY_AT_ONCE, /* under the same lease, and not counted as a failure */
    RETRY_LATER,
    RETRY_NEVER,
};

/*
 * Decide what follows when a message fails by itself. `failures` and `immediate` are its counted
 * failures and immediate retries before this one. There is no immediate retry if the handler
 * `asked_to_wait`, or if the message has used up its attempts.
 */
enum retry_step retry_decide(const struct retry_policy *policy, int64_t failures, int64_t immediate,
                             bool asked_to_wait);

#define RETRY_MAX_PARTS 3

/*
 * Split `count` suspects, in order, into smaller parts. Set `sizes`, and return the number of
 * parts. With `oldest_apart`, the oldest suspect gets a part of its own, since it is the likeliest
 * to have killed a stream. A lone suspect is one part.
 */
size_t retry_split(size_t count, bool oldest_apart, size_t sizes[RETRY_MAX_PARTS]);
