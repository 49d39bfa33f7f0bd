/* A feed puts messages on a roster (roster.h) in steps, from a search by filter or from stdin. */
#pragma once

#include "wait/roster.h"

enum feed_state {
    FEED_BUSY,  /* it has more to do at once */
    FEED_OPEN,  /* more may come when `fd` is readable, or at `step_at_ms` */
    FEED_SPENT, /* nothing more will come, unless a pending message ends */
};

struct feed {
    /* Take a short step, and set the members below. After a failure the step may be repeated. */
    bool (*step)(struct feed *feed, GError **error);
    void (*free)(struct feed *feed);

    struct roster *roster;
    const struct filter *filter;
    const char *inbox; /* NULL for all */
    bool is_hurried;   /* the wait is about to end, so the feed should postpone nothing */

    enum feed_state state;
    int fd;             /* -1 for none */
    int64_t step_at_ms; /* of clock_ms(); 0 for none */
};

/*
 * A feed of the messages that the filter selects, among `seqs` if those are given. If the filter
 * has a correlation id, the feed searches again after messages have ended, to find the messages
 * that they sent.
 */
struct feed *feed_by_filter(struct roster *roster, const struct filter *filter, const char *inbox,
                            GArray *seqs);

/*
 * A feed of the messages that stdin names and the filter accepts, each added once. A bad line is
 * INBOX_ERROR_DATA.
 */
struct feed *feed_from_stdin(struct roster *roster, const struct filter *filter, const char *inbox);
