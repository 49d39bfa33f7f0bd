#include "process/policy/giveback.h"

static void release_group(const struct giveback *giveback, struct group *group)
{
    for (guint i = 0; i < group->items->len; i++)
        judge_release(giveback->blame->judge, group->items->pdata[i]);
    blame_report(giveback->blame, group->trial, false);
    group_free(group);
}

/*
 * Give back a rerun that a rate has no room for. Part of a trial becomes a cohort, and so stays
 * apart from the other parts. Otherwise the same batch would fail in every period of the rate.
 */
static void defer_group(const struct giveback *giveback, struct group *group)
{
    int64_t cohort = 0;

    for (guint i = 0; i < group->items->len; i++) {
        struct item *item = group->items->pdata[i];

        if (i == 0 && group->trial)
            cohort = item->outcome.seq;
        judge_defer(giveback->blame->judge, item, cohort);
    }
    blame_report(giveback->blame, group->trial, false);
    group_free(group);
}

void giveback_all(const struct giveback *giveback)
{
    struct judge *judge = giveback->blame->judge;
    struct group *group;
    struct item *item;

    giveback_unpermitted(giveback, true);
    while ((group = backlog_take_group(giveback->backlog, G_MAXINT32, judge->turn->now_ms, true)))
        release_group(giveback, group);
    while ((item = backlog_take_single(giveback->backlog)))
        judge_release(judge, item);
}

void giveback_last(const struct giveback *giveback, int64_t count)
{
    GQueue surplus = G_QUEUE_INIT;
    struct item *item;

    backlog_take_last(giveback->backlog, count, &surplus);
    while ((item = item_pop(&surplus)))
        judge_release(giveback->blame->judge, item);
}

void giveback_barred(const struct giveback *giveback)
{
    struct group *group;

    while ((group = g_queue_pop_head(&giveback->backlog->barred)))
        release_group(giveback, group);
}

void giveback_unpermitted(const struct giveback *giveback, bool all)
{
    struct group *group;
    bool is_granted;

    while ((group = permits_take_rerun(giveback->permits, all, &is_granted))) {
        if (is_granted)
            backlog_add_rerun(giveback->backlog, group);
        else if (all)
            release_group(giveback, group);
        else
            defer_group(giveback, group);
    }
}
