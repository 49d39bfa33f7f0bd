#include "stat/causes.h"

#include "base/units.h"
#include "cli/table.h"
#include "message/source_event.h"

#define BEHIND_MS 60000
#define REFUSALS_SHOWN_MS (24 * 3600 * 1000)
#define NAME_WIDTH 60
#define ERROR_WIDTH 120

static const char *const hold_causes[HELD_SCOPES] = {"held", "tenant_held", "worker_held"};

G_GNUC_PRINTF(3, 4)
static void add(GArray *causes, const char *name, const char *format, ...)
{
    struct cause cause = {.name = name};
    va_list arguments;

    va_start(arguments, format);
    cause.text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_array_append_val(causes, cause);
}

/* Such as "3 ready messages are". `adjective` is empty or ends in a space. Free the result. */
static char *messages_are(int64_t count, const char *adjective)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " %s%s", count, adjective,
                           count == 1 ? "message is" : "messages are");
}

static void add_unserved(GArray *causes, const struct status *status)
{
    const struct status_worker *workers = (void *)status->workers->data;
    g_autofree char *subject = messages_are(status->unserved, "");

    if (status->workers->len == 0)
        add(causes, "no_worker", "no worker is running, and %s ready; start inbox-process",
            subject);
    else
        add(causes, "other_tenant",
            "%s ready, but no worker serves %s%s; the workers serve only other tenants, such as %s",
            subject, *status->unserved_tenant ? "the tenant " : "messages with no tenant",
            status->unserved_tenant, workers[0].tenant);
}

static void append_tenant(GString *out, const char *tenant)
{
    g_autofree char *name = gist_format(tenant, NAME_WIDTH);

    g_string_append(out, *tenant ? name : "(no tenant)");
}

static void append_hold_end(GString *out, const struct held *held)
{
    g_autofree char *left = age_format(held->left_ms);
    g_autofree char *scout = held->scout ? gist_format(held->scout, NAME_WIDTH) : NULL;

    if (scout) {
        g_string_append_printf(out, "the message %s has ended (it runs first, as a trial)", scout);
        return;
    }
    time_append(out, held->ends_us);
    g_string_truncate(out, out->len - strlen(".000000Z"));
    g_string_append_printf(out, "Z (%s from now; inbox-ctl wake ends the hold early)", left);
}

static void add_hold(GArray *causes, enum held_scope scope, const struct held *held)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *error = held->error ? gist_format(held->error, ERROR_WIDTH) : NULL;

    g_string_printf(text, "the %s", held_scope_names[scope]);
    if (scope == HELD_TENANT)
        append_tenant(g_string_append_c(text, ' '), held->tenant);
    else if (scope == HELD_WORKER)
        g_string_append_printf(text, " %" G_GINT64_FORMAT " on %s", held->pid, held->host);
    append_hold_end(g_string_append(text, " is held until "), held);
    add(causes, hold_causes[scope], "%s%s%s", text->str, error ? ": " : "", error ? error : "");
}

static void add_holds(GArray *causes, enum held_scope scope, const struct holds *holds)
{
    int64_t others = holds->count - (int64_t)holds->named;

    for (size_t i = 0; i < holds->named; i++)
        add_hold(causes, scope, &holds->first[i]);
    if (others)
        add(causes, hold_causes[scope], "%" G_GINT64_FORMAT " more %s%s held%s", others,
            held_scope_names[scope], others == 1 ? " is" : "s are",
            scope == HELD_TENANT ? "; see inbox-stat --by tenant" : "");
}

static void add_tenants(GArray *causes, const struct status *status, enum tenant_cause cause)
{
    const struct restrained_tenants *tenants = &status->restraints.tenants[cause];
    int64_t others = tenants->with_ready - (int64_t)tenants->named;
    g_autofree char *subject = messages_are(tenants->ready, "ready ");
    g_autoptr(GString) list = g_string_new(NULL);

    if (!tenants->ready)
        return;
    for (size_t i = 0; i < tenants->named; i++) {
        append_tenant(g_string_append(list, i ? ", " : ""), tenants->first[i].name);
        if (tenants->first[i].limit)
            g_string_append_printf(list, " (%s=%s)", cause == TENANT_RATE ? "rate" : "concurrency",
                                   tenants->first[i].limit);
    }
    if (others)
        g_string_append_printf(list, " and %" G_GINT64_FORMAT " more", others);
    if (cause == TENANT_PAUSED)
        add(causes, tenant_cause_names[cause],
            "%s waiting for the paused tenant%s %s; to resume a tenant, run inbox-ctl set "
            "--tenant NAME concurrency=none",
            subject, tenants->with_ready == 1 ? "" : "s", list->str);
    else
        add(causes, tenant_cause_names[cause], "%s waiting for the limit of the tenant%s %s",
            subject, tenants->with_ready == 1 ? "" : "s", list->str);
}

/* Count the ready messages whose tenants are not paused, held or at a limit. */
static int64_t count_free(const struct status *status)
{
    int64_t ready = status->depths[LISTING_READY];

    for (int cause = 0; cause < TENANT_CAUSES; cause++)
        ready -= status->restraints.tenants[cause].ready;
    return ready;
}

/* Returns whether a limit of the whole inbox keeps messages waiting. */
static bool add_limits(GArray *causes, const struct status *status)
{
    const struct limit_use *limits = &status->restraints.limits;
    int64_t concurrency = limits->of_inbox.concurrency;
    int64_t ready = count_free(status);
    g_autofree char *subject = messages_are(ready, "ready ");
    guint before = causes->len;

    if (ready && concurrency && limits->in_flight >= concurrency)
        add(causes, "concurrency",
            "%s waiting for the limit concurrency=%" G_GINT64_FORMAT ", with %" G_GINT64_FORMAT
            " in flight",
            subject, concurrency, limits->in_flight);
    if (ready && limits->rate_is_reached)
        add(causes, "rate",
            "%s waiting for the limit rate=%s, with %" G_GINT64_FORMAT
            " started in the last period",
            subject, limits->rate, limits->started);
    return causes->len > before;
}

/* A saturated limit can have room for a moment, so the hint mentions any limit that is set. */
static void add_behind(GArray *causes, const struct status *status)
{
    const struct limit_use *limits = &status->restraints.limits;
    g_autofree char *age = age_format(status->oldest_free_ms);
    bool has_limits = limits->of_inbox.concurrency || limits->of_inbox.rate_starts ||
                      limits->of_each_tenant.concurrency || limits->of_each_tenant.rate_starts ||
                      limits->has_own;

    add(causes, "behind", "the workers are %s behind; add workers or raise --jobs%s", age,
        has_limits ? ", if the limits in inbox-ctl settings leave room for more" : "");
}

static void add_shortages(GArray *causes, const struct status *status)
{
    bool is_limited = add_limits(causes, status);

    add_tenants(causes, status, TENANT_CONCURRENCY);
    add_tenants(causes, status, TENANT_RATE);
    if (status->unserved)
        add_unserved(causes, status);
    else if (status->state == RUN_RUNNING && status->oldest_free_ms > BEHIND_MS && !is_limited &&
             status->restraints.holds[HELD_WORKER].count < status->workers->len)
        add_behind(causes, status);
}

static void add_lease_expired(GArray *causes, const struct status *status)
{
    g_autofree char *subject = messages_are(status->stranded, "");

    add(causes, "lease_expired",
        "%s leased to a worker that died or stopped answering; the next worker that asks for work "
        "takes over",
        subject);
}

static void add_leasing(GArray *causes, const struct status *status)
{
    const struct holds *holds = status->restraints.holds;

    if (status->state == RUN_PAUSED)
        add(causes, "paused",
            "the inbox is paused, so nothing starts until you run inbox-ctl resume");
    if (status->state == RUN_DRAINING)
        add(causes, "draining",
            "the inbox is draining: each message that was due gets one attempt, and then the "
            "inbox pauses");
    for (int scope = 0; scope < HELD_SCOPES; scope++)
        add_holds(causes, scope, &holds[scope]);
    add_tenants(causes, status, TENANT_PAUSED);
    if (status->state != RUN_PAUSED && !holds[HELD_INBOX].count)
        add_shortages(causes, status);
}

static void add_blocked(GArray *causes, const struct status_key *blocked)
{
    g_autofree char *key = gist_format(blocked->key, NAME_WIDTH);
    g_autofree char *head = gist_format(blocked->head, NAME_WIDTH);
    g_autofree char *subject = messages_are(blocked->behind, "");

    add(causes, "blocked_key", "the key %s is blocked: %s waiting behind %s, which is %s", key,
        subject, head, listing_state_names[blocked->state]);
}

static void add_held_keys(GArray *causes, int64_t count)
{
    add(causes, "held_key",
        "%" G_GINT64_FORMAT " dead %s, so no later message of %s runs; to release a key, use "
        "inbox-dlq retry or purge, or inbox-ctl cancel, which keeps the dead letter",
        count, count == 1 ? "letter blocks its key" : "letters block their keys",
        count == 1 ? "that key" : "those keys");
}

static void add_retrying(GArray *causes, const struct status *status)
{
    g_autofree char *subject = messages_are(status->depths[LISTING_RETRYING], "");
    g_autofree char *wait = age_format(status->next_retry_ms);
    g_autofree char *error = gist_format(
        status->next_error ? status->next_error : "several messages failed together", ERROR_WIDTH);

    add(causes, "retrying", "%s retrying, and the next is due in %s: %s", subject, wait, error);
}

static bool is_error_of_hold(const struct restraints *restraints, const char *error)
{
    for (int scope = 0; scope < HELD_SCOPES; scope++) {
        for (size_t i = 0; i < restraints->holds[scope].named; i++) {
            if (g_strcmp0(restraints->holds[scope].first[i].error, error) == 0)
                return true;
        }
    }
    return false;
}

static void add_snoozed(GArray *causes, const struct status *status)
{
    g_autofree char *error = gist_format(status->snooze_error, ERROR_WIDTH);
    g_autofree char *subject = messages_are(status->snoozed, "");

    add(causes, "snoozed", "%s snoozed with an error: %s", subject, error);
}

static void add_refusals(GArray *causes, const struct status *status)
{
    static const char *const whys[REFUSAL_REASONS] = {
        [REFUSED_SIGNATURE] = "for a bad signature (is the secret right?)",
        [REFUSED_SIZE] = "for being too large",
        [REFUSED_BUSY] = "because they could not be stored in time",
        [REFUSED_OTHER] = "for a wrong path or for arriving too slowly",
    };
    g_autofree char *age = age_format(status->refused_ms);
    g_autoptr(GString) totals = g_string_new(NULL);

    for (int reason = 0; reason < REFUSAL_REASONS; reason++) {
        int64_t count = status_counter(status, refusal_names[reason]);

        if (count)
            g_string_append_printf(totals, "%s%" G_GINT64_FORMAT " %s", totals->len ? ", " : "",
                                   count, whys[reason]);
    }
    add(causes, "refused", "a request was refused %s ago; refusals so far: %s", age, totals->str);
}

static void clear_cause(void *cause)
{
    g_free(((struct cause *)cause)->text);
}

GArray *causes_find(const struct status *status)
{
    GArray *causes = g_array_new(false, false, sizeof(struct cause));

    g_array_set_clear_func(causes, clear_cause);
    add_leasing(causes, status);
    if (status->stranded)
        add_lease_expired(causes, status);
    if (status->blocked.key)
        add_blocked(causes, &status->blocked);
    if (status->held_keys)
        add_held_keys(causes, status->held_keys);
    if (status->depths[LISTING_RETRYING])
        add_retrying(causes, status);
    if (status->snoozed && status->snooze_error &&
        !is_error_of_hold(&status->restraints, status->snooze_error))
        add_snoozed(causes, status);
    if (status->refused_ms >= 0 && status->refused_ms < REFUSALS_SHOWN_MS)
        add_refusals(causes, status);
    return causes;
}

char *causes_holder(const struct report *report)
{
    g_autofree char *age = age_format(report->holder_ms);

    if (!report->holder)
        return NULL;
    return g_strdup_printf("vacuum is held back by %s, whose snapshot is %" G_GINT64_FORMAT
                           " transactions%s%s old",
                           report->holder, report->holder_transactions,
                           report->holder_ms ? " and " : "", report->holder_ms ? age : "");
}
