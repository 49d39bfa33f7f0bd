#include "process/policy/polling.h"

/* A commit sends no NOTIFY while another is sending one, so a second look follows each wake-up. */
#define RECHECK_MS 50

/* Each place in the line adds PLACE_MS, plus the round trips of a look and its announcement. */
#define PLACE_MS 10
#define PLACE_ROUND_TRIPS 3

/* No worker waits in line for more than LINE_MS or LINE_PLACES places, whichever is longer. */
#define LINE_MS 250
#define LINE_PLACES 4

#define MOST_CONTENDED_MS 250
#define AT_ONCE 1

static int64_t earlier(int64_t a_ms, int64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : a_ms + b_ms;
}

/*
 * A run that ends by itself stays out of the line. It must see for itself that nothing is due, and
 * its looks see less than other workers' do.
 */
static bool stands_in_line(const struct polling *polling)
{
    return polling->place.others && !process_is_one_off(polling->options);
}

void polling_nudge(struct polling *polling)
{
    polling->own_ms = AT_ONCE;
}

void polling_wake(struct polling *polling, int64_t now_ms)
{
    polling->woken_ms = earlier(polling->woken_ms, now_ms);
    polling->recheck_ms = now_ms + RECHECK_MS;
}

void polling_set_place(struct polling *polling, struct place place)
{
    polling->place = place;
}

/* When a message falls due, all the workers treat that as a wake-up, at nearly the same moment. */
static void wake_if_due(struct polling *polling, int64_t now_ms)
{
    if (!stands_in_line(polling) || !polling->due_ms || polling->due_ms > now_ms)
        return;
    polling_wake(polling, now_ms);
    polling->due_ms = 0;
}

/*
 * A message may have been accepted between the other worker's look and its announcement. Our second
 * look (`recheck_ms`) finds such a message, so it is cancelled only by a look that began well after
 * the wake-up.
 */
void polling_hear(struct polling *polling, const struct look *look, int64_t now_ms)
{
    polling->place.others = MAX(polling->place.others, 1);
    if (!stands_in_line(polling))
        return;
    polling->are_all_called = look->wait_ms == 0;
    if (look->wait_ms == 0) {
        polling_nudge(polling);
        return;
    }
    wake_if_due(polling, now_ms);
    polling->woken_ms = 0;
    if (now_ms - look->age_ms >= polling->recheck_ms - RECHECK_MS / 2)
        polling->recheck_ms = 0;
    if (look->wait_ms > 0)
        polling->due_ms = earlier(polling->due_ms, now_ms + look->wait_ms);
    if (polling->poll_ms && look->was_idle) /* a busy worker may be kept from some messages */
        polling->poll_ms = now_ms + polling->options->poll_ms;
}

static int64_t time_in_line_ms(const struct polling *polling, bool has_free_slot,
                               int64_t round_trip_ms)
{
    int64_t place_ms = PLACE_MS + PLACE_ROUND_TRIPS * round_trip_ms;
    int64_t ahead = polling->place.ahead + (has_free_slot ? 0 : polling->place.others + 1);

    if (!stands_in_line(polling))
        return 0;
    return MIN(ahead * place_ms, MAX(LINE_MS, LINE_PLACES * place_ms));
}

/* The next time at which all the workers have reason to look. */
static int64_t shared_look_ms(const struct polling *polling)
{
    return earlier(earlier(polling->woken_ms, polling->recheck_ms),
                   earlier(polling->due_ms, polling->poll_ms));
}

int64_t polling_next_ms(struct polling *polling, bool has_free_slot, int64_t round_trip_ms,
                        int64_t now_ms)
{
    if (!polling->poll_ms)
        return AT_ONCE;
    wake_if_due(polling, now_ms);
    return earlier(polling->own_ms, shared_look_ms(polling) +
                                        time_in_line_ms(polling, has_free_slot, round_trip_ms));
}

void polling_begin_look(struct polling *polling, int64_t now_ms)
{
    polling->is_shared = shared_look_ms(polling) <= now_ms;
    polling->own_ms = polling->woken_ms = polling->due_ms = polling->poll_ms = 0;
    if (now_ms >= polling->recheck_ms)
        polling->recheck_ms = 0;
}

bool polling_end_look(struct polling *polling, const struct lease *lease, int64_t now_ms)
{
    bool were_all_called = polling->are_all_called;

    polling->poll_ms = now_ms + polling->options->poll_ms;
    /* The due messages are locked by a worker that is taking some, and will soon be free. */
    if (lease->count == 0 && lease->wait_ms == 0) {
        polling->contended_ms = MIN(polling->contended_ms * 2 + 1, MOST_CONTENDED_MS);
        polling->own_ms = earlier(polling->own_ms, now_ms + polling->contended_ms);
        return false;
    }
    polling->contended_ms = 0;
    polling->are_all_called = lease->wait_ms == 0;
    if (lease->wait_ms == 0)
        polling_nudge(polling);
    else if (lease->wait_ms > 0)
        polling->due_ms = earlier(polling->due_ms, now_ms + lease->wait_ms);
    /* Announce nothing if this worker was kept from messages that another might take. */
    if (!stands_in_line(polling) || lease->state != RUN_RUNNING || lease->passed_suspect ||
        lease->is_held || (lease->is_limited && lease->wait_ms != 0))
        return false;
    return polling->are_all_called ? !were_all_called : polling->is_shared;
}
