#include "process/work/runs.h"

enum stage {
    STAGE_OPEN, /* it is in the backlog, a slot, or on its way to a rerun */
    STAGE_ASIDE,
    STAGE_SUCCEEDED, /* its handler has succeeded; hooks may follow */
    STAGE_FAILED,    /* it was judged anything but done, but runs_take_outcome() is yet to come */
    STAGE_DECIDED,
};

struct run_member {
    struct item *item;
    enum stage stage;
};

struct key_run {
    struct runs *runs;
    guint length;
    guint next;      /* the first member that has not been passed on */
    guint end;       /* the first member whose outcome is other than done, or `length` */
    guint undecided; /* how many members have no outcome */
    guint in_batch;  /* the next member that could join the batch that is being checked */
    struct run_member members[];
};

static int compare_keys(const struct item *a, const struct item *b)
{
    int order = strcmp(item_message(a)->key, item_message(b)->key);

    return order ? order : strcmp(item_tenant(a), item_tenant(b));
}

static int compare_in_line(const void *a, const void *b)
{
    int order = compare_keys(*(struct item *const *)a, *(struct item *const *)b);

    return order ? order : item_compare_seqs(a, b);
}

static void add_run(struct runs *runs, struct item **items, guint length)
{
    struct key_run *run = g_malloc(sizeof *run + length * sizeof *run->members);

    *run = (struct key_run){runs, length, .end = length, .undecided = length};
    for (guint i = 0; i < length; i++) {
        run->members[i] = (struct run_member){items[i], STAGE_OPEN};
        items[i]->run = run;
        items[i]->place = i;
        items[i]->has_followers = i + 1 < length;
    }
}

void runs_add_lease(struct runs *runs, const GQueue *items)
{
    g_autoptr(GPtrArray) keyed = NULL;

    if (runs->options->key_run == 1)
        return;
    keyed = g_ptr_array_new();
    for (const GList *link = items->head; link; link = link->next) {
        if (item_message(link->data)->key)
            g_ptr_array_add(keyed, link->data);
    }
    g_ptr_array_sort(keyed, compare_in_line);
    for (guint first = 0, after = 1; first < keyed->len; first = after++) {
        while (after < keyed->len && compare_keys(keyed->pdata[first], keyed->pdata[after]) == 0)
            after++;
        if (after - first > 1)
            add_run(runs, (struct item **)keyed->pdata + first, after - first);
    }
}

bool run_has_cut_off(const struct item *item)
{
    return item->run && item->place > item->run->end;
}

static void resume(struct key_run *run, guint from, guint count)
{
    for (guint i = from; i < MIN(from + count, run->length); i++) {
        if (run->members[i].stage != STAGE_ASIDE)
            continue;
        run->members[i].stage = STAGE_OPEN;
        run->runs->waiting--;
        item_push(&run->runs->resumed, run->members[i].item);
    }
}

static bool may_pass_next(const struct key_run *run)
{
    return run->next < run->length && run->members[run->next].stage == STAGE_DECIDED &&
           (run->next < run->end || run->undecided == 0);
}

static void pass_next(struct key_run *run)
{
    struct item *item = run->members[run->next++].item;

    item->is_retracted |= run_has_cut_off(item);
    if (!item->is_retracted && item->has_followers && item->outcome.step == OUTCOME_DONE)
        item->outcome.keyed = false; /* recording it frees no key */
    item->run = NULL;
    run->runs->waiting--;
    item_push(&run->runs->passed, item);
}

void runs_take_outcome(struct runs *runs, struct item *item)
{
    struct key_run *run = item->run;

    if (!run || item->outcome.step == OUTCOME_AGAIN) {
        if (run)
            run->members[item->place].stage = STAGE_OPEN;
        item_push(&runs->passed, item);
        return;
    }
    run->members[item->place].stage = STAGE_DECIDED;
    run->undecided--;
    runs->waiting++;
    item->is_retracted = item->outcome.step == OUTCOME_RELEASE && item->place > run->next;
    if (item->outcome.step != OUTCOME_DONE && item->place < run->end) {
        resume(run, item->place, run->end - item->place);
        run->end = item->place;
        runs->has_new_cuts |= item->has_followers;
    }
    while (may_pass_next(run))
        pass_next(run);
    if (run->next == run->length)
        g_free(run);
    else if (run->members[run->next].stage == STAGE_ASIDE)
        resume(run, run->next, (guint)CLAMP(runs->options->batch.size, 1, run->length));
}

static void set_aside(struct item *item)
{
    struct key_run *run = item->run;

    run->members[item->place].stage = STAGE_ASIDE;
    run->runs->waiting++;
    if (run_has_cut_off(item))
        resume(run, item->place, 1);
}

bool run_defers(struct item *item)
{
    if (!item->run || item->place == item->run->next)
        return false;
    set_aside(item);
    return true;
}

/*
 * With a --before hook, a batch takes only one message of a run. Otherwise the hook could end the
 * run at one message, and the next message would start all the same.
 */
static bool joins_batch(struct item *item)
{
    struct key_run *run = item->run;

    if (!run)
        return true;
    if (item->place != run->in_batch) {
        set_aside(item);
        return false;
    }
    run->in_batch += !run->runs->options->before;
    return true;
}

void run_defer_in_batch(GPtrArray *items)
{
    guint kept = 0;

    for (guint i = 0; i < items->len; i++) {
        struct key_run *run = ((struct item *)items->pdata[i])->run;

        if (run)
            run->in_batch = run->next;
    }
    for (guint i = 0; i < items->len; i++) {
        if (joins_batch(items->pdata[i]))
            items->pdata[kept++] = items->pdata[i];
    }
    g_ptr_array_set_size(items, (int)kept);
}

bool run_hears(const struct item *item)
{
    const struct key_run *run = item->run;

    return !run || item->place == run->next ||
           run->members[item->place - 1].stage == STAGE_SUCCEEDED;
}

bool run_has_failed_before(const struct item *item)
{
    const struct key_run *run = item->run;

    return run && item->place > run->next &&
           (run->members[item->place - 1].stage == STAGE_FAILED || run_has_cut_off(item));
}

void run_note_attempt(const struct item *item, bool has_succeeded)
{
    if (item->run)
        item->run->members[item->place].stage = has_succeeded ? STAGE_SUCCEEDED : STAGE_FAILED;
}
