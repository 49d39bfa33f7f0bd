#include "serve/api.h"

#include "base/log.h"
#include "ctl/state.h"
#include "select/apply.h"
#include "select/input.h"
#include "stat/metrics.h"
#include "stat/report.h"

#include <microhttpd.h>

#define HEALTH_MS 3000
#define DEFAULT_WAIT_MS 30000
#define MAX_WAIT_MS 600000
#define MAX_WAITING (SERVICE_STORES / 2)
#define WALK_MS 20000
#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000
#define PAGE_BYTES MIB /* each store may be making one, and each client taking one */

#define FIELD(name) offsetof(struct parameters, name)

struct parameters {
    int64_t timeout_ms;
    const char *after;
    bool all;
    bool dry_run;
    GPtrArray *seqs;
    int64_t spread_ms;
    int64_t priority;
};

static const struct cli_option wait_options[] = {
    {"timeout", 0, CLI_DURATION, FIELD(timeout_ms), "D", NULL},
    {0},
};

static const struct cli_option page_options[] = {
    {"after", 0, CLI_TEXT, FIELD(after), "SEQ", NULL},
    {0},
};

static const struct cli_option change_options[] = {
    {"all", 0, CLI_FLAG, FIELD(all), NULL, NULL},
    {"dry-run", 0, CLI_FLAG, FIELD(dry_run), NULL, NULL},
    {"seq", 0, CLI_LIST, FIELD(seqs), "SEQ", NULL},
    {0},
};

static const struct cli_option retry_options[] = {
    {"spread", 0, CLI_DURATION, FIELD(spread_ms), "D", NULL},
    {"priority", 0, CLI_INTEGER, FIELD(priority), "N", NULL},
    {0},
};

static char *unescape(char *text)
{
    return g_uri_unescape_string(g_strdelimit(text, "+", ' '), NULL);
}

/* Read the query into `groups`, whose texts then belong to `cli`. */
static bool read_query(const struct call *call, struct cli *cli, const struct cli_group *groups,
                       GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(call->query, "&", -1);

    cli_open(cli, groups);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) halves = g_strsplit(*pair, "=", 2);
        g_autofree char *name = **pair ? unescape(halves[0]) : NULL;
        g_autofree char *value = name && halves[1] ? unescape(halves[1]) : g_strdup("");

        if (!**pair)
            continue;
        if (!name || !value)
            return error_set(error, INBOX_ERROR_USAGE, "'%s' has a bad escape, or a NUL", *pair);
        if (!cli_set(cli, g_strdelimit(name, "_", '-'), value, error))
            return false;
    }
    return true;
}

static bool read_seq(const char *text, int64_t *seq, GError **error)
{
    return g_ascii_string_to_signed(text, 10, 0, G_MAXINT64 - 1, seq, NULL) ||
           error_set(error, INBOX_ERROR_USAGE, "'%s' is not a seq", text);
}

static bool check_inbox(const struct call *call, GError **error)
{
    g_auto(GStrv) names = store_inboxes(call->store, call->inbox, error);

    return names;
}

/* It needs no token, so the cause goes to the log alone. */
bool api_health(const struct call *call, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GError) cause = NULL;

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
    return append_inboxes(call, error) && g_string_append(call->exchange->body, "]}\n");
}

bool api_processor(const struct call *call, GError **error)
{
    return append_inboxes(call, error) && g_string_append_c(call->exchange->body, '\n');
}

static bool change_state(const struct call *call, enum run_state state, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_autoptr(GError) cause = NULL;
    struct parameters given = {.timeout_ms = DEFAULT_WAIT_MS};
    bool unsettled;

    if (!read_query(call, &cli, (struct cli_group[]){{wait_options, &given}, {0}}, error))
        return false;
    if (given.timeout_ms > MAX_WAIT_MS)
        return error_set(error, INBOX_ERROR_USAGE, "the timeout is 10m at most");
    if (!check_inbox(call, error))
        return false;
    log_info("state_asked", "%s is to be %s", call->inbox, run_state_name(state));
    if (state_change(call->store, call->inbox, state, given.timeout_ms, &unsettled, &cause))
        return api_processor(call, error);
    if (!unsettled)
        return error_pass(error, &cause);
    exchange_refuse(call->exchange, MHD_HTTP_GATEWAY_TIMEOUT, cause->message);
    return true;
}

/* Those that wait must leave connections for the rest, and most of all for a resume. */
static bool await_state(const struct call *call, enum run_state state, GError **error)
{
    bool done = atomic_fetch_add(&call->service->waiting, 1) < MAX_WAITING
                    ? change_state(call, state, error)
                    : error_set(error, INBOX_ERROR_UNAVAILABLE, "too many pauses and drains wait");

    atomic_fetch_sub(&call->service->waiting, 1);
    return done;
}

bool api_pause(const struct call *call, GError **error)
{
    return await_state(call, RUN_PAUSED, error);
}

bool api_drain(const struct call *call, GError **error)
{
    return await_state(call, RUN_DRAINING, error);
}

bool api_resume(const struct call *call, GError **error)
{
    return change_state(call, RUN_RUNNING, error);
}

static struct walk walk_of(const struct call *call, const struct filter *filter)
{
    return (struct walk){
        .store = call->store,
        .filter = filter,
        .inbox = call->inbox,
        .deadline_ms = clock_ms() + WALK_MS,
    };
}

static bool append_messages(GString *body, struct walk *walk, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *comma = "";

    g_string_append(body, "{\"messages\":[");
    while (body->len < PAGE_BYTES && walk_next(walk, &cause)) {
        for (guint i = 0; i < walk->page.listings->len; i++, comma = ",")
            listing_append(g_string_append(body, comma), page_at(&walk->page, i));
    }
    if (walk->exhausted)
        g_string_append(body, "],\"next\":null}\n");
    else
        g_string_append_printf(body, "],\"next\":%" G_GINT64_FORMAT "}\n", walk->after);
    return !cause || error_pass(error, &cause);
}

bool api_messages(const struct call *call, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_auto(filter_t) filter = {.limit = DEFAULT_LIMIT};
    g_auto(walk_t) walk = walk_of(call, &filter);
    struct parameters given = {.after = "0"};
    const struct cli_group groups[] = {{filter_options, &filter}, {page_options, &given}, {0}};

    walk.payloads = true;
    walk.errors = FIND_ALL_ERRORS;
    walk.page_bytes = PAGE_BYTES / 4;
    if (!read_query(call, &cli, groups, error) || !read_seq(given.after, &walk.after, error) ||
        !filter_prepare(&filter, FILTER_ANY_STATE, error))
        return false;
    if (filter.limit > MAX_LIMIT)
        return error_set(error, INBOX_ERROR_USAGE, "the limit is %d at most", MAX_LIMIT);
    return check_inbox(call, error) && append_messages(call->exchange->body, &walk, error);
}

static bool read_seqs(const GPtrArray *texts, GArray *seqs, GError **error)
{
    g_array_set_size(seqs, texts->len);
    for (guint i = 0; i < texts->len; i++) {
        if (!read_seq(texts->pdata[i], &g_array_index(seqs, int64_t, i), error))
            return false;
    }
    seqs_sort(seqs);
    return true;
}

static void append_change(GString *body, const struct change *change, bool complete)
{
    g_string_append_printf(body, "{\"changed\":%" G_GINT64_FORMAT ",\"invalid\":%" G_GINT64_FORMAT,
                           change->changed, change->invalid);
    if (change->conflicts)
        g_string_append_printf(body, ",\"conflicts\":%" G_GINT64_FORMAT, change->conflicts);
    g_string_append_printf(body, ",\"complete\":%s}\n", complete ? "true" : "false");
}

static bool change_dead(const struct call *call, enum change_kind kind, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_auto(filter_t) filter = {.of_death = true};
    g_auto(walk_t) walk = walk_of(call, &filter);
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(int64_t));
    struct parameters given = {0};
    const struct cli_group groups[] = {{filter_options, &filter},
                                       {change_options, &given},
                                       {kind == CHANGE_RETRY ? retry_options : NULL, &given},
                                       {0}};
    struct change change = {.kind = kind};

    if (!read_query(call, &cli, groups, error) ||
        !filter_prepare(&filter, change_states(kind), error) ||
        (change_is_removal(kind) && !filter_check_removal(&filter, error)) ||
        (given.seqs && !read_seqs(given.seqs, seqs, error)))
        return false;
    if (!given.all && !given.seqs && !filter_is_given(&filter))
        return error_set(error, INBOX_ERROR_USAGE, "say which: a filter, seq=N or all=true");
    walk.seqs = given.seqs ? seqs : NULL;
    change.dry_run = given.dry_run;
    change.spread_ms = given.spread_ms;
    change.priority = cli_given(&cli, "priority") ? &given.priority : NULL;
    if (!check_inbox(call, error) || !change_apply(&change, &walk, error))
        return false;
    if (!change.dry_run)
        log_info(kind == CHANGE_RETRY ? "retried" : "purged", "%s: %" G_GINT64_FORMAT " %s",
                 call->inbox, change.changed, kind == CHANGE_RETRY ? "retried" : "purged");
    append_change(call->exchange->body, &change, walk.exhausted || walk_is_full(&walk));
    return true;
}

bool api_retry(const struct call *call, GError **error)
{
    return change_dead(call, CHANGE_RETRY, error);
}

bool api_purge(const struct call *call, GError **error)
{
    return change_dead(call, CHANGE_PURGE, error);
}
