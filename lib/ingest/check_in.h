/*
 * When to write a check-in, the record that tells inbox-stat(1) that an inbox's source is being
 * read. No I/O.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NEVER INT64_MAX

enum source_activity {
    SOURCE_STARTED, /* and it may never say whether it is ready */
    SOURCE_READY,
    SOURCE_DELIVERED,
    SOURCE_ABSENT, /* it is waiting for its broker, or has exited */
};

struct check_in_timer {
    int64_t next_ms;       /* no check-in is due before this */
    int64_t ready_from_ms; /* NEVER while the source is absent */
    bool is_owed;          /* a check-in fell due, and stays due even if the source goes away */
};

/*
 * A source from a URL checks in as soon as it is ready. Any other source may be a command typed by
 * hand, so its first check-in waits for one interval.
 */
struct check_in_timer check_in_timer_new(bool is_broker);

void check_in_timer_observe(struct check_in_timer *timer, enum source_activity activity);

/* When the next check-in is due, if nothing changes. */
int64_t check_in_timer_due_ms(const struct check_in_timer *timer);

/* Record that a check-in has ended, and schedule the next. */
void check_in_timer_record(struct check_in_timer *timer);
