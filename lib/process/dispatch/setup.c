#include "process/dispatch/setup.h"

#include "base/repeats.h"

#define LEAST_WAIT_MS 500
#define MOST_WAIT_MS 30000
#define LOG_EVERY_MS 60000
#define SHORTAGE_DELAY_MS 1000

struct fault {
    int64_t first_ms;
    int64_t log_ms; /* when to log it again */
    int64_t last_us;
};

void setup_init(struct setup *setup, const struct commands *commands, struct judge *judge,
                struct trouble *trouble)
{
    *setup = (struct setup){commands, judge, trouble,
                            .faults = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void setup_clear(struct setup *setup)
{
    g_hash_table_unref(setup->faults);
}

/* Returns how long to wait, which grows with the age of the fault. */
static int64_t note_fault(struct setup *setup, const char *handler, const GError *error)
{
    struct fault *fault = g_hash_table_lookup(setup->faults, handler);
    int64_t now_ms = clock_ms();

    if (!fault) {
        fault = g_new(struct fault, 1);
        *fault = (struct fault){.first_ms = now_ms};
        g_hash_table_insert(setup->faults, (char *)handler, fault);
    }
    fault->last_us = g_get_monotonic_time();
    if (now_ms >= fault->log_ms) {
        log_warn("handler_unavailable",
                 "%s; %s messages wait, and this does not count against them", error->message,
                 handler ? "its" : "all");
        fault->log_ms = now_ms + LOG_EVERY_MS;
    }
    return CLAMP((now_ms - fault->first_ms) / 4, LEAST_WAIT_MS, MOST_WAIT_MS);
}

void setup_fail(struct setup *setup, const GError *error)
{
    if (process_is_service(setup->commands->options))
        setup->resume_ms = clock_ms() + note_fault(setup, NULL, error);
    else
        trouble_fail(setup->trouble, error);
}

/* The part of the set-up that may fail for this message and work for others, if there is one. */
static const char *handler_of(const struct setup *setup, const struct item *item)
{
    return item->handler ? item->handler : setup->commands->options->sql;
}

void setup_set_aside(struct setup *setup, struct item *item, const GError *error)
{
    const struct process_options *options = setup->commands->options;
    int64_t wait_ms = note_fault(setup, handler_of(setup, item), error);

    if (!process_is_service(options))
        trouble_fail_later(setup->trouble, error);
    /* A one-off run never leases again what it snoozed, and the next run should find it due. */
    judge_set_aside(setup->judge, item, process_is_one_off(options) ? 0 : wait_ms, error->message);
}

void setup_fail_item(struct setup *setup, struct item *item, const GError *error)
{
    if (!error_is(error, INBOX_ERROR_SETUP)) {
        repeats_about(item_subject(item), LOG_LEVEL_WARNING, "spawn_failed",
                      "cannot start a process for %s, which will be tried again: %s",
                      item_message(item)->id, error->message);
        judge_postpone(setup->judge, item, SHORTAGE_DELAY_MS, 0, 0);
    } else if (item->handler && commands_check(setup->commands, NULL, NULL)) {
        setup_set_aside(setup, item, error);
    } else {
        setup_fail(setup, error);
        judge_release(setup->judge, item);
    }
}

static void forget_fault(struct setup *setup, const char *handler, int64_t started_us)
{
    const struct fault *fault = g_hash_table_lookup(setup->faults, handler);

    if (!fault || started_us <= fault->last_us)
        return;
    log_warn("handler_recovered", "%s can be run again", handler ? handler : "the handler");
    g_hash_table_remove(setup->faults, handler);
}

void setup_note_success(struct setup *setup, const struct item *item)
{
    if (g_hash_table_size(setup->faults) == 0)
        return;
    forget_fault(setup, handler_of(setup, item), item->started_us);
    forget_fault(setup, NULL, item->started_us);
}

bool setup_resume(struct setup *setup, struct turn *turn)
{
    g_autoptr(GError) error = NULL;

    if (!setup->resume_ms || !turn_has_reached(turn, setup->resume_ms))
        return false;
    setup->resume_ms = 0;
    if (!commands_check(setup->commands, NULL, &error))
        setup_fail(setup, error);
    return !error;
}
