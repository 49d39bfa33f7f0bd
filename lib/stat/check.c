#include "stat/check.h"

#include "base/log.h"
#include "base/units.h"
#include "stat/causes.h"
#include "stat/report.h"

/* Any of the causes may be the one that holds up the oldest message, so all are given. */
static char *explain_age(const struct status *status)
{
    g_autoptr(GArray) causes = causes_find(status);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < causes->len; i++)
        g_string_append_printf(text, "%s%s", i ? "; also, " : "",
                               g_array_index(causes, struct cause, i).text);
    if (causes->len == 0)
        g_string_append(text, "see inbox-stat --messages --table --state scheduled --state leased");
    return g_string_free(text, false);
}

static bool check_age(const struct status *status, int64_t max_age_ms)
{
    g_autofree char *age = duration_format(status->oldest_unfinished_ms);
    g_autofree char *limit = duration_format(MAX(max_age_ms, 0));
    g_autofree char *why = explain_age(status);

    if (max_age_ms < 0 || status->oldest_unfinished_ms <= max_age_ms)
        return true;
    log_error("check_failed",
              "%s: a message has been due for %s and is still unfinished, which exceeds "
              "--max-age %s: %s",
              status->inbox, age, limit, why);
    return false;
}

static bool check_dead(const struct status *status, int64_t max_dead)
{
    int64_t dead = status->depths[LISTING_DEAD];

    if (max_dead < 0 || dead <= max_dead)
        return true;
    log_error("check_failed",
              "%s: %" G_GINT64_FORMAT " dead letter%s, which exceeds --max-dead %" G_GINT64_FORMAT
              "; see inbox-dlq",
              status->inbox, dead, dead == 1 ? "" : "s", max_dead);
    return false;
}

static bool check_schema(const struct store *store)
{
    g_autofree char *database = store_describe(store);

    if (store_has_schema(store))
        return true;
    log_error("check_failed",
              "%s has no inbox schema, so there is nothing to check: name another database with "
              "--db or INBOX_DB, or install the schema there with inbox-ctl migrate",
              database);
    return false;
}

bool check_run(struct store *store, const char *inbox, const struct limits *limits, bool *passed,
               GError **error)
{
    g_auto(report_t) report = {0};

    if (!store_connect(store, error))
        return false;
    *passed = check_schema(store);
    if (!*passed)
        return true;
    if (!report_read(&report, store, inbox, REPORT_CAUSES, error))
        return false;
    for (guint i = 0; i < report.inboxes->len; i++) {
        *passed &= check_age(report_at(&report, i), limits->max_age_ms);
        *passed &= check_dead(report_at(&report, i), limits->max_dead);
    }
    return true;
}
