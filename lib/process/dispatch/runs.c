#include "process/dispatch/runs.h"

#include "base/units.h"
#include "process/trace/trace.h"

/*
 * A transaction takes no more runs once it has about what a socket holds. The server then has all
 * of it from the start, and does not wait, holding the statement's locks, for a frozen worker.
 */
#define FULL_BYTES (128 * KIB)

static void free_run(struct sql_run *run)
{
    g_free(run->statement.envelope);
    g_free(run);
}

void runs_init(struct runs *runs, int64_t full_size)
{
    *runs = (struct runs){
        .taken = g_ptr_array_new_with_free_func((GDestroyNotify)free_run),
        .size = full_size,
        .full_size = full_size,
        .stopped_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

void runs_clear(struct runs *runs)
{
    g_queue_clear_full(&runs->waiting, (GDestroyNotify)free_run);
    g_ptr_array_unref(runs->taken);
    g_hash_table_unref(runs->stopped_keys);
}

void runs_begin(struct runs *runs, const GPtrArray *items)
{
    g_hash_table_remove_all(runs->stopped_keys);
    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];
        struct sql_run *run = g_new(struct sql_run, 1);

        /* A suspect may be what ended a connection, and can be told from the others only alone. */
        *run =
            (struct sql_run){{.done = item->outcome}, item, .alone = item->leased->suspicion > 0};
        run->statement.done.step = OUTCOME_DONE;
        g_queue_push_tail(&runs->waiting, run);
    }
}

static char *name_key(const struct item *item)
{
    const char *tenant = item_tenant(item);

    return g_strdup_printf("%zu:%s%s", strlen(tenant), tenant, item_message(item)->key);
}

bool runs_stop_key(struct runs *runs, const struct item *item)
{
    return !item_message(item)->key || g_hash_table_add(runs->stopped_keys, name_key(item));
}

static bool is_stopped(const struct runs *runs, const struct item *item)
{
    g_autofree char *name = NULL;

    if (!item_message(item)->key || g_hash_table_size(runs->stopped_keys) == 0)
        return false;
    name = name_key(item);
    return g_hash_table_contains(runs->stopped_keys, name);
}

struct item *runs_pop(struct runs *runs)
{
    struct sql_run *run = g_queue_pop_head(&runs->waiting);
    struct item *item = run ? run->item : NULL;

    g_clear_pointer(&run, free_run);
    return item;
}

static char *format_envelope(const struct item *item)
{
    GString *line = g_string_sized_new(message_weight(item_message(item)));

    trace_append_envelope(line, item);
    g_string_truncate(line, line->len - 1);
    return g_string_free(line, false);
}

void runs_take(struct runs *runs, GPtrArray *stopped)
{
    size_t bytes = 0;
    struct sql_run *run;

    while (runs->taken->len < runs->size && bytes < FULL_BYTES &&
           (run = g_queue_peek_head(&runs->waiting))) {
        if (is_stopped(runs, run->item)) {
            g_ptr_array_add(stopped, runs_pop(runs));
            continue;
        }
        if (run->alone && runs->taken->len)
            return;
        if (!run->statement.envelope)
            run->statement.envelope = format_envelope(run->item);
        bytes += strlen(run->statement.envelope);
        g_ptr_array_add(runs->taken, g_queue_pop_head(&runs->waiting));
        if (run->alone)
            return;
    }
}

void runs_note_commit(struct runs *runs)
{
    runs->size = MIN(runs->size + runs->taken->len, runs->full_size);
    runs_drop(runs);
}

void runs_put_back(struct runs *runs, size_t failed)
{
    GPtrArray *taken = runs->taken;

    if (failed < taken->len)
        ((struct sql_run *)taken->pdata[failed])->alone = true;
    runs->size = taken->len / 2;
    while (taken->len)
        g_queue_push_head(&runs->waiting, g_ptr_array_steal_index(taken, taken->len - 1));
}

void runs_drop(struct runs *runs)
{
    g_ptr_array_set_size(runs->taken, 0);
}
