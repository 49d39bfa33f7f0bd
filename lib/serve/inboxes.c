/* The routes that show an inbox, or change it as a whole. */
#include "serve/api.h"

#include "base/log.h"
#include "ctl/drop.h"
#include "ctl/settings.h"
#include "ctl/state.h"
#include "stat/breakdown.h"
#include "stat/metrics.h"
#include "stat/report.h"

#include <microhttpd.h>

#define HEALTH_MS 3000
#define DEFAULT_TENANTS 100

#define FIELD(name) offsetof(struct parameters, name)

struct parameters {
    bool force;
    bool dry_run;
};

static const struct cli_option drop_options[] = {
    {"force", 0, CLI_FLAG, FIELD(force), NULL, NULL},
    {"dry-run", 0, CLI_FLAG, FIELD(dry_run), NULL, NULL},
    {0},
};

/* Anyone may call this route, so the cause of a failure goes only to the log. */
bool api_health(const struct call *call, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!call_check_no_parameters(call, error))
        return false;
    store_set_deadline(call->store, HEALTH_MS);
    g_strfreev(store_inboxes(call->store, NULL, &cause));
    store_set_deadline(call->store, STORE_DEFAULT_DEADLINE_MS);
    if (cause) {
        log_warn("request_failed", "%s", cause->message);
        service_note_failure(call->service, cause);
        call->exchange->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    g_string_append_printf(call->exchange->body, "{\"status\":\"%s\"}\n",
                           cause ? "unavailable" : "ok");
    return true;
}

bool api_metrics(const struct call *call, GError **error)
{
    atomic_int_least64_t *failures = &call->service->failures;

    if (!call_check_no_parameters(call, error))
        return false;
    call->exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    if (store_connect(call->store, error) &&
        metrics_append(call->exchange->body, call->store, call->inbox, atomic_exchange(failures, 0),
                       error))
        return true;
    atomic_fetch_add(failures, 1);
    return false;
}

static bool append_inboxes(const struct call *call, GError **error)
{
    g_auto(report_t) report = {0};

    if (!report_read(&report, call->store, call->inbox, REPORT_SETTINGS, error))
        return false;
    for (guint i = 0; i < report.inboxes->len; i++) {
        g_string_append(call->exchange->body, i ? "," : "");
        report_append_json(call->exchange->body, &report, report_at(&report, i));
    }
    return true;
}

bool api_inboxes(const struct call *call, GError **error)
{
    g_string_append(call->exchange->body, "{\"inboxes\":[");
    return call_check_no_parameters(call, error) && append_inboxes(call, error) &&
           g_string_append(call->exchange->body, "]}\n");
}

static bool answer_status(const struct call *call, GError **error)
{
    return append_inboxes(call, error) && g_string_append_c(call->exchange->body, '\n');
}

bool api_processor(const struct call *call, GError **error)
{
    return call_check_no_parameters(call, error) && answer_status(call, error);
}

struct tenant_list {
    int64_t limit;
    int64_t count;
    GString *body;
};

static void append_tenant(const struct breakdown_row *row, void *data)
{
    struct tenant_list *list = data;

    if (list->count < list->limit)
        breakdown_append_json(g_string_append(list->body, list->count ? "," : ""), row,
                              BREAKDOWN_BY_TENANT);
    list->count++;
}

bool api_tenants(const struct call *call, GError **error)
{
    static const struct cli_option options[] = {
        {"limit", 0, CLI_POSITIVE, offsetof(struct tenant_list, limit), "N", NULL},
        {0},
    };
    g_auto(cli_t) cli = {0};
    struct tenant_list list = {.limit = DEFAULT_TENANTS, .body = call->exchange->body};

    g_string_append(list.body, "{\"tenants\":[");
    if (!call_read_query(call, &cli, (struct cli_group[]){{options, &list}, {0}}, error) ||
        !call_check_inbox(call, error) ||
        !store_breakdown(call->store, call->inbox, BREAKDOWN_BY_TENANT, append_tenant, &list,
                         error))
        return false;
    g_string_append_printf(list.body, "],\"others\":%" G_GINT64_FORMAT "}\n",
                           MAX(list.count - list.limit, 0));
    return true;
}

static bool change_state(const struct call *call, enum run_state state, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_autoptr(GError) cause = NULL;
    g_auto(wait_slot_t) slot = WAIT_SLOT_INIT;
    bool unsettled;

    if (!call_read_query(call, &cli, (struct cli_group[]){{wait_slot_options, &slot}, {0}},
                         error) ||
        (state != RUN_RUNNING && !wait_slot_take(&slot, call, error)) ||
        !call_check_inbox(call, error))
        return false;
    log_info("state_asked", "%s: a request asked for the state %s", call->inbox,
             run_state_name(state));
    if (state_change(call->store, call->inbox, state, slot.timeout_ms, &unsettled, &cause))
        return answer_status(call, error);
    if (!unsettled)
        return error_pass(error, &cause);
    exchange_refuse(call->exchange, MHD_HTTP_GATEWAY_TIMEOUT, cause->message);
    return true;
}

bool api_pause(const struct call *call, GError **error)
{
    return change_state(call, RUN_PAUSED, error);
}

bool api_drain(const struct call *call, GError **error)
{
    return change_state(call, RUN_DRAINING, error);
}

bool api_resume(const struct call *call, GError **error)
{
    return call_check_no_parameters(call, error) && change_state(call, RUN_RUNNING, error);
}

bool api_settings(const struct call *call, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    const char *tenant = NULL;

    for (guint i = 0; i < call->parameters->len; i++) {
        char **pair = call->parameters->pdata[i];

        if (g_str_equal(pair[0], "tenant") && !tenant)
            tenant = pair[1];
        else
            g_ptr_array_add(words, g_strjoinv("=", pair));
    }
    g_ptr_array_add(words, NULL);
    return call_check_inbox(call, error) &&
           settings_change(call->store, call->inbox, tenant, (char **)words->pdata, error) &&
           answer_status(call, error);
}

bool api_drop(const struct call *call, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_autoptr(GError) cause = NULL;
    g_auto(wait_slot_t) slot = WAIT_SLOT_INIT;
    struct parameters given = {0};
    const struct cli_group groups[] = {{drop_options, &given}, {wait_slot_options, &slot}, {0}};
    struct drop drop;

    if (!call_read_query(call, &cli, groups, error) || !wait_slot_take(&slot, call, error))
        return false;
    drop = (struct drop){call->inbox, given.force, given.dry_run, .timeout_ms = slot.timeout_ms};
    if (drop_run(call->store, &drop, &cause))
        g_string_append_printf(call->exchange->body,
                               "{\"dropped\":%" G_GINT64_FORMAT ",\"in_use\":%s}\n", drop.messages,
                               drop.is_in_use ? "true" : "false");
    else if (drop.is_in_use)
        exchange_refuse(call->exchange, MHD_HTTP_CONFLICT, cause->message);
    else
        return error_pass(error, &cause);
    return true;
}
