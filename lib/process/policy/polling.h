/*
 * When to look for work.
 *
 * Every worker of an inbox hears that there may be some, and one look is enough to find it. So they
 * stand in a line: the first looks at once, and each of the others a moment after the one before.
 * Whoever looks announces what it found, which saves the rest their look, or calls them all. A
 * worker that is busy, frozen or gone therefore costs one moment, and nothing depends on it.
 */
#pragma once

#include "process/options.h"
#include "store/listen.h"

/* Set `options`, and leave the rest zero. Of the times, 0 is none. */
struct polling {
    const struct process_options *options;
    struct place place;

    int64_t own_ms;     /* a look that no other worker's can replace */
    int64_t woken_ms;   /* when it heard of work that nobody has looked for since */
    int64_t recheck_ms; /* the second look after that */
    int64_t due_ms;     /* when a waiting message falls due */
    int64_t poll_ms;
    int64_t contended_ms; /* how long it last waited for another worker's lock */
    bool is_shared;       /* the look that is under way is one that the others would make too */
    bool are_all_called;  /* the others know that there is more than one of them can take */
};

/* This worker has made messages due, or has some other reason of its own to look at once. */
void polling_nudge(struct polling *polling);

/* The database says that messages may be due. */
void polling_wake(struct polling *polling, int64_t now_ms);

void polling_set_place(struct polling *polling, struct place place);

/* Another worker's look, which was heard of at `now_ms`. */
void polling_hear(struct polling *polling, const struct look *look, int64_t now_ms);

/* When to look next. A worker with no free slot lets all the others go first. */
int64_t polling_next_ms(struct polling *polling, bool has_free_slot, int64_t round_trip_ms,
                        int64_t now_ms);

/* The worker is looking now. If no answer comes, it will look again at once. */
void polling_begin_look(struct polling *polling, int64_t now_ms);

/* The answer. True if it should be announced to the other workers. */
bool polling_end_look(struct polling *polling, const struct lease *lease, int64_t now_ms);
