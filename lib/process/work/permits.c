#include "process/work/permits.h"

/* A handler is given a sixteenth of the rate's period to begin, within these bounds. */
#define START_UP_PARTS 16
#define LEAST_START_UP_MS 30
#define MOST_START_UP_MS 1000

/*
 * The wait for a permit is short, since the group stays leased and so uses up a concurrency limit.
 */
#define LONGEST_WAIT_MS 2000

/* Reference-counted: `open` holds one reference, and so does each item until it has an outcome. */
struct permit {
    int64_t serial; /* 0 until it is asked for */
    int64_t start_up_ms;
    int64_t unstarted;  /* items */
    int64_t unfinished; /* likewise */
    int64_t begun_ms;   /* when the started items will have had their time to begin */
    GPtrArray *unused;  /* the tenant of each item that will never start */

    struct group *group; /* the rerun that waits for this permit */
    int64_t ask_ms;      /* when to ask; 0 once it is answered */
    int64_t last_ask_ms; /* the group is given back rather than ask later than this */
    bool is_granted;
};

static void clear_permit(void *permit)
{
    g_ptr_array_unref(((struct permit *)permit)->unused);
}

static void release(void *permit)
{
    g_rc_box_release_full(permit, clear_permit);
}

void permits_clear(struct permits *permits)
{
    g_queue_clear_full(&permits->open, release);
}

static struct permit *open_permit(struct permits *permits, const struct item *first)
{
    struct permit *permit = g_rc_box_new0(struct permit);
    int64_t start_up_ms = first->siblings->lease->rate_ms / START_UP_PARTS;

    permit->start_up_ms = CLAMP(start_up_ms, LEAST_START_UP_MS, MOST_START_UP_MS);
    permit->unused = g_ptr_array_new_with_free_func(g_free);
    g_queue_push_tail(&permits->open, permit);
    return permit;
}

static void cover(struct permit *permit, struct item *item)
{
    item->permit = g_rc_box_acquire(permit);
    item->has_used_permit = false;
    permit->unstarted++;
    permit->unfinished++;
}

void permits_add_lease(struct permits *permits, const GQueue *items)
{
    const struct item *first = items->head->data;
    struct permit *permit = open_permit(permits, first);

    permit->serial = first->outcome.serial;
    for (const GList *link = items->head; link; link = link->next)
        cover(permit, link->data);
}

static const struct item *find_rated(const struct group *group)
{
    for (guint i = 0; i < group->items->len; i++) {
        const struct item *item = group->items->pdata[i];

        if (item->siblings->lease->rate_ms)
            return item;
    }
    return NULL;
}

bool permits_keep_rerun(struct permits *permits, struct group *group)
{
    const struct item *rated = find_rated(group);
    struct permit *permit;

    if (!rated)
        return false;
    permit = open_permit(permits, rated);
    permit->group = group;
    permit->ask_ms = permits->turn->now_ms;
    permit->last_ask_ms = permit->ask_ms + LONGEST_WAIT_MS;
    for (guint i = 0; i < group->items->len; i++)
        cover(permit, group->items->pdata[i]);
    permits->waiting += group->items->len;
    return true;
}

static struct permit *find_waiting(const struct permits *permits)
{
    for (const GList *link = permits->open.head; link; link = link->next) {
        if (((struct permit *)link->data)->group)
            return link->data;
    }
    return NULL;
}

struct group *permits_take_rerun(struct permits *permits, bool all, bool *is_granted)
{
    struct permit *permit = g_queue_pop_head(&permits->answered);

    if (!permit && all)
        permit = find_waiting(permits);
    if (!permit)
        return NULL;
    *is_granted = permit->is_granted;
    permit->ask_ms = 0;
    permits->waiting -= permit->group->items->len;
    return g_steal_pointer(&permit->group);
}

void permit_note_start(struct item *item, int64_t now_ms)
{
    struct permit *permit = item->permit;

    if (!permit || item->has_used_permit)
        return;
    item->has_used_permit = true;
    permit->unstarted--;
    permit->begun_ms = now_ms + permit->start_up_ms;
}

void permit_note_outcome(struct item *item)
{
    struct permit *permit = g_steal_pointer(&item->permit);

    if (!permit)
        return;
    permit->unstarted -= !item->has_used_permit;
    permit->unfinished--;
    if (!item->started_us)
        g_ptr_array_add(permit->unused, g_strdup(item_tenant(item)));
    release(permit);
}

static bool is_used(struct permits *permits, const struct permit *permit)
{
    return permit->unfinished == 0 ||
           (permit->unstarted == 0 && turn_has_reached(permits->turn, permit->begun_ms));
}

static void add_to_report(struct start_report *report, const struct permit *permit)
{
    for (guint i = 0; i < permit->unused->len; i++) {
        g_array_append_val(report->unused_serials, permit->serial);
        g_ptr_array_add(report->unused_tenants, g_strdup(permit->unused->pdata[i]));
    }
}

struct start_report *permits_take_report(struct permits *permits, int64_t last_serial)
{
    struct start_report *report = NULL;

    for (GList *link = permits->open.head, *next; link; link = next) {
        next = link->next;
        if (!is_used(permits, link->data))
            continue;
        report = report ? report : start_report_new();
        add_to_report(report, link->data);
        release(link->data);
        g_queue_delete_link(&permits->open, link);
    }
    if (!report)
        return NULL;
    report->through = last_serial;
    for (const GList *link = permits->open.head; link; link = link->next)
        g_array_append_val(report->open, ((struct permit *)link->data)->serial);
    return report;
}

static GPtrArray *tenants_of(const struct group *group)
{
    GPtrArray *tenants = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < group->items->len; i++)
        g_ptr_array_add(tenants, g_strdup(item_tenant(group->items->pdata[i])));
    return tenants;
}

GPtrArray *permits_take_question(struct permits *permits, int64_t *serial)
{
    for (const GList *link = permits->open.head; link && permits->waiting; link = link->next) {
        struct permit *permit = link->data;

        if (permit->ask_ms && turn_has_reached(permits->turn, permit->ask_ms)) {
            *serial = permit->serial = permit->serial ? permit->serial : *serial;
            return tenants_of(permit->group);
        }
    }
    return NULL;
}

void permits_note_answer(struct permits *permits, int64_t serial, int64_t wait_ms)
{
    int64_t ask_ms = permits->turn->now_ms + wait_ms;

    for (const GList *link = permits->open.head; link; link = link->next) {
        struct permit *permit = link->data;

        if (permit->serial != serial || !permit->ask_ms)
            continue;
        permit->is_granted = wait_ms == PERMIT_GRANTED;
        permit->ask_ms = wait_ms > 0 && ask_ms <= permit->last_ask_ms ? ask_ms : 0;
        if (!permit->ask_ms)
            g_queue_push_tail(&permits->answered, permit);
    }
}
