/*
 * Decides when to look, that is, to query whether a roster's messages have ended. While none are
 * ending, it asks the database for notifications. While they keep ending, it polls at short
 * intervals instead, so that a busy worker need not send notifications.
 */
#pragma once

#include "wait/roster.h"

/* Set `roster`, and leave the rest zero. Times are those of clock_ms(). */
struct lookout {
    struct roster *roster;
    int64_t looks;
    int64_t wakings;

    /* Private. */
    int64_t selected;    /* how many messages were selected at the last look */
    int64_t looked_ms;   /* when the last look ended */
    int64_t search_ms;   /* how long the last look kept the database busy */
    int64_t news_ms;     /* when a look last found something new */
    int64_t watch_at_ms; /* after a watch has failed, when to try another */
    bool found_some;     /* the last look found messages that had ended */
    bool is_sure;        /* the watch that was set before the last look will miss no end */
    bool is_unwatched;   /* the last look was too busy to set a watch */
    bool is_woken;
};

/*
 * Read the store's notifications, and return when the next look is due. That is G_MAXINT64 if no
 * message is pending.
 */
int64_t lookout_due_ms(struct lookout *lookout);

/* Look now. `may_sleep` says that nothing else is left to do, so a watch is worth setting. */
bool lookout_look(struct lookout *lookout, bool may_sleep, GError **error);
