#include "process/dispatch/agenda.h"

#include "base/units.h"
#include "process/trace/trace.h"

/*
 * A transaction takes no more runs once it is about the size of a socket's buffer. The server then
 * has the whole transaction from the start, so it never waits for a frozen worker while it holds
 * the statement's locks.
 */
#define FULL_BYTES (128 * KIB)

static void free_run(struct sql_run *run)
{
    g_free(run->statement.envelope);
    g_free(run);
}

void agenda_init(struct agenda *agenda, int64_t full_size)
{
    *agenda = (struct agenda){
        .taken = g_ptr_array_new_with_free_func((GDestroyNotify)free_run),
        .size = full_size,
        .full_size = full_size,
        .stopped_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

void agenda_clear(struct agenda *agenda)
{
    g_queue_clear_full(&agenda->waiting, (GDestroyNotify)free_run);
    g_ptr_array_unref(agenda->taken);
    g_hash_table_unref(agenda->stopped_keys);
}

void agenda_begin(struct agenda *agenda, const GPtrArray *items)
{
    g_hash_table_remove_all(agenda->stopped_keys);
    for (guint i = 0; i < items->len; i++) {
        struct item *item = items->pdata[i];
        struct sql_run *run = g_new(struct sql_run, 1);

        /* A suspect may have ended a connection, and only running it alone can show that. */
        *run =
            (struct sql_run){{.done = item->outcome}, item, .alone = item->leased->suspicion > 0};
        run->statement.done.step = OUTCOME_DONE;
        g_queue_push_tail(&agenda->waiting, run);
    }
}

static char *name_key(const struct item *item)
{
    const char *tenant = item_tenant(item);

    return g_strdup_printf("%zu:%s%s", strlen(tenant), tenant, item_message(item)->key);
}

bool agenda_stop_key(struct agenda *agenda, const struct item *item)
{
    return !item_message(item)->key || g_hash_table_add(agenda->stopped_keys, name_key(item));
}

static bool is_stopped(const struct agenda *agenda, const struct item *item)
{
    g_autofree char *name = NULL;

    if (!item_message(item)->key || g_hash_table_size(agenda->stopped_keys) == 0)
        return false;
    name = name_key(item);
    return g_hash_table_contains(agenda->stopped_keys, name);
}

struct item *agenda_pop(struct agenda *agenda)
{
    struct sql_run *run = g_queue_pop_head(&agenda->waiting);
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

void agenda_take(struct agenda *agenda, GPtrArray *stopped)
{
    size_t bytes = 0;
    struct sql_run *run;

    while (agenda->taken->len < agenda->size && bytes < FULL_BYTES &&
           (run = g_queue_peek_head(&agenda->waiting))) {
        if (is_stopped(agenda, run->item)) {
            g_ptr_array_add(stopped, agenda_pop(agenda));
            continue;
        }
        if (run->alone && agenda->taken->len)
            return;
        if (!run->statement.envelope)
            run->statement.envelope = format_envelope(run->item);
        bytes += strlen(run->statement.envelope);
        g_ptr_array_add(agenda->taken, g_queue_pop_head(&agenda->waiting));
        if (run->alone)
            return;
    }
}

void agenda_note_commit(struct agenda *agenda)
{
    agenda->size = MIN(agenda->size + agenda->taken->len, agenda->full_size);
    agenda_drop(agenda);
}

void agenda_put_back(struct agenda *agenda, size_t failed)
{
    GPtrArray *taken = agenda->taken;

    if (failed < taken->len)
        ((struct sql_run *)taken->pdata[failed])->alone = true;
    agenda->size = taken->len / 2;
    while (taken->len)
        g_queue_push_head(&agenda->waiting, g_ptr_array_steal_index(taken, taken->len - 1));
}

void agenda_drop(struct agenda *agenda)
{
    g_ptr_array_set_size(agenda->taken, 0);
}
