/*
 * When to *look* for work, which means to ask the database for a lease.
 *
 * Every worker of an inbox hears that there may be work, but one look is enough to find it. So the
 * workers stand in a line: the first looks at once, and each of the others a moment after the one
 * before. A worker that looks announces what it found. That either saves the others their look or,
 * if more is due, calls them all to look. A worker that is busy, frozen or gone therefore delays
 * the others by only one moment, and nothing depends on it.
 */
#pragma once

#include "process/options.h"
#include "store/listen.h"

/* Set `options`, and leave the rest zero. A time of 0 means none. */
struct polling {
    const struct process_options *options;
    struct place place;

    int64_t own_ms;     /* when to make a look that no other worker's look can replace */
    int64_t woken_ms;   /* when it heard of work that nobody has looked for since */
    int64_t recheck_ms; /* when to look a second time after that wake-up */
    int64_t due_ms;     /* when a waiting message falls due */
    int64_t poll_ms;
    int64_t contended_ms; /* how long it last waited for another worker's lock */
    bool is_shared;       /* the look that is under way is one that the others would make too */
    bool are_all_called;  /* the others know that more is due than one worker can take */
};

/* Ask for a look at once, for a reason of this worker's own, such as having made messages due. */
void polling_nudge(struct polling *polling);

/* The database says that messages may be due. */
void polling_wake(struct polling *polling, int64_t now_ms);

void polling_set_place(struct polling *polling, struct place place);

/* Note another worker's announcement of a look, which was heard at `now_ms`. */
void polling_hear(struct polling *polling, const struct look *look, int64_t now_ms);

/* When to look next. A worker with no free slot lets all the others go first. */
int64_t polling_next_ms(struct polling *polling, bool has_free_slot, int64_t round_trip_ms,
                        int64_t now_ms);

/* The worker is looking now. If no answer comes, it will look again at once. */
void polling_begin_look(struct polling *polling, int64_t now_ms);

/* Note the result of the look. True if it should be announced to the other workers. */
bool polling_end_look(struct polling *polling, const struct lease *lease, int64_t now_ms);
