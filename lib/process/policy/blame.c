#include "process/policy/blame.h"

struct trial {
    size_t parts;
    size_t reports;
    size_t failures;
    int64_t successes;   /* count_successes() when the trial began */
    GPtrArray *unsolved; /* the suspects that each failed part left */
};

void blame_init(struct blame *blame, struct judge *judge)
{
    *blame = (struct blame){
        .judge = judge,
        .outage_at = -1,
        .postponements = g_array_new(false, false, sizeof(struct postponement)),
    };
}

void blame_clear(struct blame *blame)
{
    g_array_unref(blame->postponements);
}

static int64_t count_successes(const struct blame *blame)
{
    return blame->judge->successes + blame->answers;
}

static int32_t suspicion_of(const GPtrArray *suspects)
{
    return ((const struct item *)suspects->pdata[0])->leased->suspicion;
}

static void back_off(struct blame *blame, GPtrArray *suspects, bool halved)
{
    int32_t suspicion = suspicion_of(suspects) + 1;
    struct postponement postponement = {suspects->len, judge_delay_ms(blame->judge, suspicion)};
    guint second_half = halved ? (suspects->len + 1) / 2 : 0;
    int64_t cohort = 0;

    g_array_append_val(blame->postponements, postponement);
    for (guint i = 0; i < suspects->len; i++) {
        struct item *item = suspects->pdata[i];

        if (i == 0 || i == second_half)
            cohort = item->outcome.seq;
        judge_postpone(blame->judge, item, postponement.delay_ms, suspicion, cohort);
    }
}

static void begin_trial(struct blame *blame, GPtrArray *suspects)
{
    struct trial *trial = g_new(struct trial, 1);
    size_t sizes[RETRY_MAX_PARTS];
    guint next = 0;

    *trial = (struct trial){
        .parts = retry_split(suspects->len, blame->judge->options->stream, sizes),
        .successes = count_successes(blame),
        .unsolved = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
    };
    for (size_t part = 0; part < trial->parts; part++) {
        struct group *group = group_new(WINDOW_FORCED);

        group->trial = trial;
        while (group->items->len < sizes[part])
            g_ptr_array_add(group->items, suspects->pdata[next++]);
        judge_again(blame->judge, group);
    }
}

/*
 * Start a trial of the suspects, or postpone them during an outage or while nothing may start.
 * Postponed suspects are halved, but not for their first failure, since in an outage that one is
 * surely the outage's doing.
 */
static void pursue(struct blame *blame, GPtrArray *suspects, bool outage, bool tried)
{
    if (outage || !blame->judge->turn->may_start)
        back_off(blame, suspects, tried || suspicion_of(suspects) > 0);
    else
        begin_trial(blame, suspects);
}

void blame_report(struct blame *blame, struct trial *trial, bool failed)
{
    bool outage;

    if (!trial)
        return;
    trial->failures += failed;
    if (++trial->reports < trial->parts)
        return;
    outage = trial->parts > 1 && trial->failures == trial->parts &&
             trial->successes == count_successes(blame);
    if (outage)
        blame->outage_at = trial->successes;
    for (guint i = 0; i < trial->unsolved->len; i++)
        pursue(blame, trial->unsolved->pdata[i], outage, true);
    g_ptr_array_unref(trial->unsolved);
    g_free(trial);
}

void blame_suspects(struct blame *blame, GPtrArray *suspects, struct trial *trial)
{
    if (!trial) {
        pursue(blame, suspects, blame->outage_at == count_successes(blame), false);
        return;
    }
    g_ptr_array_add(trial->unsolved, g_ptr_array_ref(suspects));
    blame_report(blame, trial, true);
}
