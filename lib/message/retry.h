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
 * The wait after this many failures, from 1. `chance` is in [0, 1). Jitter moves it by up to a
 * fifth either way, and never past the greatest delay.
 */
int64_t retry_delay_ms(const struct retry_policy *policy, int64_t failures, double chance);

/* The failures of the last second. It begins as all zeros. */
struct retry_draws {
    int64_t since_ms;
    int64_t count;
    int64_t shares_left; /* how many more failures get this chance */
    double chance;
};

/*
 * A chance for retry_delay_ms(). The first few dozen failures in a second each draw their own.
 * Later ones share a draw with more and more of their neighbours, up to RETRY_MAX_SHARING, since
 * the store keeps messages that are due at the same time in one ticket.
 */
double retry_draw(struct retry_draws *draws, GRand *rand, int64_t now_ms);

#define RETRY_MAX_SHARING 100

enum retry_step {
    RETRY_AT_ONCE, /* under the same lease, and not counted as a failure */
    RETRY_LATER,
    RETRY_NEVER,
};

/*
 * A message failed by itself. `failures` and `immediate` are those it had before. A handler that
 * `asked_to_wait` is not run again at once, and neither is a message with no attempt left.
 */
enum retry_step retry_decide(const struct retry_policy *policy, int64_t failures, int64_t immediate,
                             bool asked_to_wait);

#define RETRY_MAX_PARTS 3

/*
 * Split `count` suspects, in their order, into smaller parts, and return how many. The
 * `oldest_apart` is the likeliest to have killed a stream. A lone suspect is one part.
 */
size_t retry_split(size_t count, bool oldest_apart, size_t sizes[RETRY_MAX_PARTS]);
