#include "stat/metrics.h"

#include "base/log.h"
#include "stat/counters.h"
#include "stat/report.h"
#include "store/tally.h"

/* A scrape gives up after 10 seconds by default, and there may be three statements. */
#define DEADLINE_MS 3000
#define STORE_SIZE "inbox_store_size_bytes"
#define HISTOGRAM "inbox_processor_dispatch_duration_seconds"

static void append_header(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Append the name and labels of a sample. `labels` is empty, or begins with a comma. */
static void append_series(GString *out, const char *name, const struct status *status,
                          const char *labels)
{
    g_string_append_printf(out, "%s{inbox=\"", name);
    for (const char *at = status->inbox; *at; at++) {
        if (strchr("\\\"\n", *at))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at == '\n' ? 'n' : *at);
    }
    g_string_append_printf(out, "\"%s} ", labels);
}

static void append_sample(GString *out, const char *name, const struct status *status,
                          const char *labels, int64_t value)
{
    append_series(out, name, status, labels);
    g_string_append_printf(out, "%" G_GINT64_FORMAT "\n", value);
}

static void append_counter(GString *out, const struct report *report, const struct counter *counter)
{
    g_autofree char *name =
        counter->family ? g_strdup_printf("inbox_%s_%s_total", counter->family, counter->name)
                        : g_strdup_printf("inbox_%s_total", counter->name);

    append_header(out, name, "counter", counter->help);
    for (guint i = 0; i < report->inboxes->len; i++)
        append_sample(out, name, report_at(report, i), "",
                      status_counter(report_at(report, i), counter->name));
}

static void append_histogram(GString *out, const struct status *status)
{
    int64_t count = status_counter(status, "duration_count");
    int64_t within = 0;

    for (int i = 0; i < TALLY_BUCKETS; i++) {
        g_autofree char *bucket =
            g_strdup_printf("duration_le_%" G_GINT64_FORMAT, tally_bucket_ms[i]);
        g_autofree char *label = g_strdup_printf(",le=\"%g\"", (double)tally_bucket_ms[i] / 1000);

        within += status_counter(status, bucket);
        append_sample(out, HISTOGRAM "_bucket", status, label, within);
    }
    append_sample(out, HISTOGRAM "_bucket", status, ",le=\"+Inf\"", count);
    append_series(out, HISTOGRAM "_sum", status, "");
    g_string_append_printf(out, "%.6f\n", (double)status_counter(status, "duration_sum_us") / 1e6);
    append_sample(out, HISTOGRAM "_count", status, "", count);
}

static void append_state(GString *out, const char *name, const struct status *status)
{
    append_sample(out, name, status, "", status->state);
}

static void append_workers(GString *out, const char *name, const struct status *status)
{
    append_sample(out, name, status, "", status->workers->len);
}

static void append_depths(GString *out, const char *name, const struct status *status)
{
    for (int state = 0; state < LISTING_REMOVED; state++) {
        g_autofree char *label = g_strdup_printf(",state=\"%s\"", listing_state_names[state]);

        append_sample(out, name, status, label, status->depths[state]);
    }
}

static void append_age(GString *out, const char *name, const struct status *status, int64_t ms)
{
    append_series(out, name, status, "");
    g_string_append_printf(out, "%.3f\n", (double)ms / 1000);
}

static void append_ready_age(GString *out, const char *name, const struct status *status)
{
    append_age(out, name, status, status->oldest_ready_ms);
}

static void append_unfinished_age(GString *out, const char *name, const struct status *status)
{
    append_age(out, name, status, status->oldest_unfinished_ms);
}

static void append_ingester_age(GString *out, const char *name, const struct status *status)
{
    if (status->source_seen_ms >= 0)
        append_age(out, name, status, status->source_seen_ms);
}

static void append_held_keys(GString *out, const char *name, const struct status *status)
{
    append_sample(out, name, status, "", status->held_keys);
}

static void append_unpaused_age(GString *out, const char *name, const struct status *status)
{
    append_age(out, name, status, status->oldest_unpaused_ms);
}

/* Append a sample for the inbox's limit and one for the tenants' limit, if each is set. */
static void append_limit(GString *out, const char *name, const struct status *status,
                         double of_inbox, double of_each_tenant)
{
    const double values[] = {[HELD_INBOX] = of_inbox, [HELD_TENANT] = of_each_tenant};

    for (size_t scope = 0; scope < G_N_ELEMENTS(values); scope++) {
        g_autofree char *label = g_strdup_printf(",scope=\"%s\"", held_scope_names[scope]);

        if (values[scope] > 0) {
            append_series(out, name, status, label);
            g_string_append_printf(out, "%.15g\n", values[scope]);
        }
    }
}

static void append_concurrency(GString *out, const char *name, const struct status *status)
{
    const struct limit_use *limits = &status->restraints.limits;

    append_limit(out, name, status, (double)limits->of_inbox.concurrency,
                 (double)limits->of_each_tenant.concurrency);
}

static void append_rate_starts(GString *out, const char *name, const struct status *status)
{
    const struct limit_use *limits = &status->restraints.limits;

    append_limit(out, name, status, (double)limits->of_inbox.rate_starts,
                 (double)limits->of_each_tenant.rate_starts);
}

static void append_rate_period(GString *out, const char *name, const struct status *status)
{
    const struct limit_use *limits = &status->restraints.limits;

    append_limit(out, name, status, (double)limits->of_inbox.rate_ms / 1000,
                 (double)limits->of_each_tenant.rate_ms / 1000);
}

static void append_concurrency_used(GString *out, const char *name, const struct status *status)
{
    if (status->restraints.limits.of_inbox.concurrency)
        append_sample(out, name, status, ",scope=\"inbox\"", status->restraints.limits.in_flight);
}

static void append_rate_used(GString *out, const char *name, const struct status *status)
{
    if (status->restraints.limits.of_inbox.rate_starts)
        append_sample(out, name, status, ",scope=\"inbox\"", status->restraints.limits.started);
}

static void append_holds(GString *out, const char *name, const struct status *status)
{
    for (int scope = 0; scope < HELD_SCOPES; scope++) {
        g_autofree char *label = g_strdup_printf(",scope=\"%s\"", held_scope_names[scope]);

        append_sample(out, name, status, label, status->restraints.holds[scope].count);
    }
}

static void append_by_cause(GString *out, const char *name, const struct status *status,
                            bool counts_messages)
{
    for (int cause = 0; cause < TENANT_CAUSES; cause++) {
        const struct restrained_tenants *tenants = &status->restraints.tenants[cause];
        g_autofree char *label = g_strdup_printf(",cause=\"%s\"", tenant_cause_names[cause]);

        append_sample(out, name, status, label, counts_messages ? tenants->ready : tenants->count);
    }
}

static void append_stopped_tenants(GString *out, const char *name, const struct status *status)
{
    append_by_cause(out, name, status, false);
}

static void append_stopped_messages(GString *out, const char *name, const struct status *status)
{
    append_by_cause(out, name, status, true);
}

static const struct gauge {
    const char *name;
    const char *help;
    void (*append)(GString *out, const char *name, const struct status *status);
    bool needs_depths;
} gauges[] = {
    {"inbox_processor_state", "The state of the inbox: 0 is running, 1 is paused, 2 is draining.",
     append_state, false},
    {"inbox_processor_workers", "Workers that are running.", append_workers, true},
    {"inbox_queue_depth", "Messages in each state.", append_depths, true},
    {"inbox_queue_oldest_ready_age_seconds", "How long the oldest ready message has been due.",
     append_ready_age, true},
    {"inbox_queue_oldest_unfinished_age_seconds",
     "How long the oldest unfinished message has been due.", append_unfinished_age, true},
    {"inbox_queue_oldest_unpaused_age_seconds",
     "How long the oldest unfinished message has been due, ignoring paused tenants.",
     append_unpaused_age, true},
    {"inbox_queue_stopped_tenants", "Tenants that are paused, held or at a limit.",
     append_stopped_tenants, true},
    {"inbox_queue_stopped_messages",
     "Ready messages of tenants that are paused, held or at a limit.", append_stopped_messages,
     true},
    {"inbox_processor_holds", "Holds in force, which are pauses that handlers asked for.",
     append_holds, true},
    {"inbox_limit_concurrency", "The limit on messages that handlers run at once.",
     append_concurrency, true},
    {"inbox_limit_concurrency_used", "Messages in flight that count toward the concurrency limit.",
     append_concurrency_used, true},
    {"inbox_limit_rate_starts", "The number of starts that the rate limit allows in each period.",
     append_rate_starts, true},
    {"inbox_limit_rate_period_seconds", "The length of the period of the rate limit.",
     append_rate_period, true},
    {"inbox_limit_rate_used", "Starts in the last period that count toward the rate limit.",
     append_rate_used, true},
    {"inbox_queue_held_keys", "Keys that are blocked by dead letters.", append_held_keys, true},
    {"inbox_ingress_last_seen_age_seconds",
     "How long ago an ingester that reads a source last checked in.", append_ingester_age, true},
};

static void append_size(GString *out, const struct report *report)
{
    append_header(out, STORE_SIZE, "gauge", "Disk space used by the messages of all inboxes.");
    g_string_append_printf(out, STORE_SIZE " %" G_GINT64_FORMAT "\n", report->store_bytes);
}

static void append_report(GString *out, const struct report *report)
{
    if (report->store_bytes)
        append_size(out, report);
    for (const struct gauge *gauge = gauges; gauge < gauges + G_N_ELEMENTS(gauges); gauge++) {
        if (gauge->needs_depths && report->counters_only)
            continue;
        append_header(out, gauge->name, "gauge", gauge->help);
        for (guint i = 0; i < report->inboxes->len; i++)
            gauge->append(out, gauge->name, report_at(report, i));
    }
    for (const struct counter *counter = all_counters; counter->name; counter++)
        append_counter(out, report, counter);
    append_header(out, HISTOGRAM, "histogram",
                  "Time from giving a message to a handler until its outcome.");
    for (guint i = 0; i < report->inboxes->len; i++)
        append_histogram(out, report_at(report, i));
}

/* Ignore errors: a standby or a read-only role refuses this write, and the scrape must go on. */
static void count_unavailable(struct store *store, const char *inbox, int64_t scrapes)
{
    if (scrapes && store_has_schema(store))
        store_count_unavailable(store, inbox, scrapes, NULL);
}

static bool read_metrics(struct store *store, const char *inbox, int64_t missed,
                         struct report *report, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!store_connect(store, error))
        return false;
    count_unavailable(store, inbox, missed);
    if (report_read(report, store, inbox, REPORT_DEPTHS, &cause))
        return true;
    if (!error_is(cause, INBOX_ERROR_UNAVAILABLE))
        return error_pass(error, &cause);
    log_warn("diagnostics_unavailable", "cannot read the depths: %s", cause->message);
    if (!store_connect(store, error))
        return false;
    count_unavailable(store, inbox, 1);
    return report_read(report, store, inbox, REPORT_COUNTERS, error);
}

bool metrics_append(GString *out, struct store *store, const char *inbox, int64_t missed,
                    GError **error)
{
    g_auto(report_t) report = {0};
    bool read;

    store_set_deadline(store, DEADLINE_MS);
    read = read_metrics(store, inbox, missed, &report, error);
    store_set_deadline(store, STORE_DEFAULT_DEADLINE_MS);
    if (read)
        append_report(out, &report);
    return read;
}
