/* What puts messages on a roster, a step at a time: a search by filter, or the lines of stdin. */
#pragma once

#include "wait/roster.h"

enum feed_state {
    FEED_BUSY,  /* it has more to do at once */
    FEED_OPEN,  /* more may come when `fd` is readable, or at `step_at_ms` */
    FEED_SPENT, /* nothing more will come, unless a pending message ends */
};

struct feed {
    /* Take a short step, and set the members below. After a failure it may be taken again. */
    bool (*step)(struct feed *feed, GError **error);
    void (*free)(struct feed *feed);

    struct roster *roster;
    const struct filter *filter;
    const char *inbox; /* NULL for all */
    bool is_hurried;   /* the wait is about to end, so it should put nothing off */

    enum feed_state state;
    int fd;             /* -1 for none */
    int64_t step_at_ms; /* of clock_ms(); 0 for none */
};

/*
 * What the filter selects, among `seqs` if those are given. By a correlation id, it searches again
 * after messages have ended, for those that they sent.
 */
struct feed *feed_by_filter(struct roster *roster, const struct filter *filter, const char *inbox,
                            GArray *seqs);

/* What stdin names and the filter passes, each once. A bad line is INBOX_ERROR_DATA. */
struct feed *feed_from_stdin(struct roster *roster, const struct filter *filter, const char *inbox);
