#include "ingest/early_stop.h"

#include "base/log.h"
#include "ingest/advice.h"

#define MAX_FAILURES 100
#define PAUSE_MS 500 /* a shorter gap is usual in a pipe that is still being written */

static bool stop_run(const struct early_stop *early_stop, struct origin origin, const char *cause,
                     GError **error)
{
    g_autofree char *last = quarantine_describe(origin, cause);

    return error_set(error, INBOX_ERROR_SETUP,
                     "the first %d inputs all failed in the same way (%s): %s; to quarantine them "
                     "and go on, use --keep-going",
                     MAX_FAILURES, last, early_stop->cure ? early_stop->cure : "fix the input");
}

bool early_stop_observe(struct early_stop *early_stop, const struct settings *settings,
                        const struct batch *batch, const char *cause, GError **error)
{
    size_t latest = batch_length(batch) - 1;
    const struct input_info *info = batch_info(batch, latest);

    early_stop->is_on &= cause && (!early_stop->failures || info->fault == early_stop->fault);
    if (!early_stop->is_on)
        return true;
    if (early_stop->failures++ == 0) {
        early_stop->fault = info->fault;
        early_stop->cure =
            advice_cure(settings, info->fault, &batch_arrival(batch, latest)->message);
    }
    early_stop->last_input_ms = clock_ms();
    return early_stop->failures < MAX_FAILURES || stop_run(early_stop, info->origin, cause, error);
}

int64_t early_stop_holds_until_ms(const struct early_stop *early_stop)
{
    return early_stop->last_input_ms + PAUSE_MS;
}

void early_stop_clear(struct early_stop *early_stop)
{
    g_free(early_stop->cure);
}
