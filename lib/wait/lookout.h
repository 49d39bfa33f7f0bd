/*
 * When to look whether a roster's messages have ended. While none do, it asks to be woken. While
 * they keep ending it does not, and looks again after a short rest, so a busy worker sends nothing.
 */
#pragma once

#include "wait/roster.h"

/* Set `roster`, and leave the rest zero. Times are those of clock_ms(). */
struct lookout {
    struct roster *roster;
    int64_t looks;
    int64_t wakings;

    /* Private. */
    int64_t selected;    /* by the last look */
    int64_t looked_ms;   /* when that ended */
    int64_t search_ms;   /* how long it kept the database busy */
    int64_t news_ms;     /* when one last found something new */
    int64_t watch_at_ms; /* asking to be woken has failed, and is not tried again before this */
    bool found_some;     /* the last look did */
    bool is_sure;        /* the watch that came before it will hear of every end */
    bool is_unwatched;   /* it was too busy to ask for one */
    bool is_woken;
};

/* Take in the store's news, and say when the next look is due: G_MAXINT64 if nothing is pending. */
int64_t lookout_due_ms(struct lookout *lookout);

/* Look now. With `may_sleep`, nothing else is left to do, so it is worth asking to be woken. */
bool lookout_look(struct lookout *lookout, bool may_sleep, GError **error);
