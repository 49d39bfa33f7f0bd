/* Making messages due before their time, and ending the holds that keep them waiting. */
#pragma once

#include "select/command.h"

struct waking {
    bool dry_run;
    const GPtrArray *only_holds; /* if set, the holds with these scopes end, and no others */
    GArray *seqs;                /* if set, the woken seqs are appended, as int64_t */
    GPtrArray *scopes;           /* if set, a copy of each ended hold's scope is appended */

    int64_t woken; /* so far; in a dry run, how many would be */
    int64_t holds_ended;

    /* Set by wake_prepare(). */
    bool scheduled;   /* wake every scheduled message, not only those that asked for a hold */
    bool is_by_scope; /* the filter selects a whole inbox, or whole tenants */
    int64_t room;     /* how many more messages the filter's limit allows */
};

/* Call this instead of filter_prepare(). `by_seq` says that the walks will be given seqs. */
bool wake_prepare(struct waking *waking, struct filter *filter, bool by_seq, GError **error);

/* Wake the messages of a walk. It must cover one inbox, with the filter from wake_prepare(). */
bool wake_apply(struct waking *waking, struct walk *walk, GError **error);

/* inbox-ctl wake: wake the messages that the command line selects, and report the count. */
bool wake_run(struct selection *selection, const struct cli *cli, GError **error);
