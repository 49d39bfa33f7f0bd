#include "message/retry.h"

#include <math.h>

#define JITTER 0.2

/* A draw is shared by at most 1/LEAST_DRAWS of the failures so far in the period. */
#define DRAWS_PERIOD_MS 1000
#define LEAST_DRAWS 32

int64_t retry_delay_ms(const struct retry_policy *policy, int64_t failures, double chance)
{
    double delay = (double)policy->delay_ms;
    double most = (double)policy->max_delay_ms;

    if (policy->backoff == BACKOFF_EXPONENTIAL)
        delay = ldexp(delay, (int)CLAMP(failures - 1, 0, 64));
    delay = MIN(delay, most);
    if (!policy->no_jitter) {
        double least = delay * (1 - JITTER);

        delay = least + chance * (MIN(delay * (1 + JITTER), most) - least);
    }
    return llround(delay);
}

double retry_draw(struct retry_draws *draws, GRand *rand, int64_t now_ms)
{
    if (now_ms - draws->since_ms >= DRAWS_PERIOD_MS)
        *draws = (struct retry_draws){.since_ms = now_ms};
    if (draws->shares_left == 0) {
        draws->chance = g_rand_double(rand);
        draws->shares_left = CLAMP(draws->count / LEAST_DRAWS, 1, RETRY_MAX_SHARING);
    }
    draws->count++;
    draws->shares_left--;
    return draws->chance;
}

enum retry_step retry_decide(const struct retry_policy *policy, int64_t failures, int64_t immediate,
                             bool asked_to_wait)
{
    if (immediate < policy->immediate_retries && failures < policy->max_attempts && !asked_to_wait)
        return RETRY_AT_ONCE;
    return failures + 1 < policy->max_attempts ? RETRY_LATER : RETRY_NEVER;
}

size_t retry_split(size_t count, bool oldest_apart, size_t sizes[RETRY_MAX_PARTS])
{
    size_t parts = 0;

    if (oldest_apart && count > 2) {
        sizes[parts++] = 1;
        count--;
    }
    sizes[parts++] = (count + 1) / 2;
    if (count > 1)
        sizes[parts++] = count / 2;
    return parts;
}
