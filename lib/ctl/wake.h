/* Making messages due before their time, and ending the holds that keep them waiting. */
#pragma once

#include "select/command.h"

struct waking {
    bool dry_run;
    const GPtrArray *only_holds; /* if set, the holds with these scopes end, and no others */
    GArray *seqs;                /* if set, it gains the seqs that are woken, as int64_t */
    GPtrArray *scopes;           /* if set, it gains a copy of the scope of each hold that ends */

    int64_t woken; /* so far; in a dry run, how many would be */
    int64_t holds_ended;

    /* Set by wake_prepare(). */
    bool scheduled; /* it takes every scheduled message, and not only those that asked for a hold */
    bool is_by_scope; /* its filter stands for a whole inbox, or for whole tenants */
    int64_t room;     /* how many more the filter's limit allows */
};

/* In the place of filter_prepare(). `by_seq` says that the walks will be given seqs. */
bool wake_prepare(struct waking *waking, struct filter *filter, bool by_seq, GError **error);

/* Wake what a walk of one inbox selects with that filter. */
bool wake_apply(struct waking *waking, struct walk *walk, GError **error);

/* The command: wake what its command line selects, and say so. */
bool wake_run(struct selection *selection, const struct cli *cli, GError **error);
