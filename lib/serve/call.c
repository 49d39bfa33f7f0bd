#include "serve/call.h"

#include "select/input.h"
#include "store/control.h"

#define MAX_WAIT_MS 600000
#define MAX_WAITING (SERVICE_SHARED_STORES / 2)

const struct cli_option wait_slot_options[] = {
    {"timeout", 0, CLI_DURATION, offsetof(struct wait_slot, timeout_ms), "D", NULL},
    {0},
};

static char *unescape(char *text)
{
    return g_uri_unescape_string(g_strdelimit(text, "+", ' '), NULL);
}

GPtrArray *call_split_query(const char *query, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(query, "&", -1);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

    for (char **part = parts; *part; part++) {
        g_auto(GStrv) halves = g_strsplit(*part, "=", 2);
        g_autofree char *name = **part ? unescape(halves[0]) : NULL;
        g_autofree char *value = name && halves[1] ? unescape(halves[1]) : g_strdup("");

        if (!**part)
            continue;
        if (!name || !value) {
            error_set(error, INBOX_ERROR_USAGE, "'%s' has an invalid percent escape or a NUL byte",
                      *part);
            return NULL;
        }
        g_ptr_array_add(pairs, g_strdupv((char *[]){g_strdelimit(name, "_", '-'), value, NULL}));
    }
    return g_steal_pointer(&pairs);
}

bool call_read_query(const struct call *call, struct cli *cli, const struct cli_group *groups,
                     GError **error)
{
    cli_open(cli, groups);
    for (guint i = 0; i < call->parameters->len; i++) {
        char **pair = call->parameters->pdata[i];

        if (!cli_set(cli, pair[0], pair[1], error))
            return false;
    }
    return true;
}

bool call_check_no_parameters(const struct call *call, GError **error)
{
    g_auto(cli_t) cli = {0};

    return call_read_query(call, &cli, (struct cli_group[]){{0}}, error);
}

bool call_read_seq(const char *text, int64_t *seq, GError **error)
{
    return g_ascii_string_to_signed(text, 10, 0, G_MAXINT64 - 1, seq, NULL) ||
           error_set(error, INBOX_ERROR_USAGE, "'%s' is not a seq, which is a whole number", text);
}

GArray *call_read_seqs(const GPtrArray *texts, GError **error)
{
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(int64_t));

    g_array_set_size(seqs, texts->len);
    for (guint i = 0; i < texts->len; i++) {
        if (!call_read_seq(texts->pdata[i], &g_array_index(seqs, int64_t, i), error))
            return NULL;
    }
    seqs_sort(seqs);
    return g_steal_pointer(&seqs);
}

bool call_check_timeout(int64_t timeout_ms, GError **error)
{
    return timeout_ms <= MAX_WAIT_MS ||
           error_set(error, INBOX_ERROR_USAGE, "timeout must be 10m or less");
}

bool call_check_inbox(const struct call *call, GError **error)
{
    g_auto(GStrv) names = store_inboxes(call->store, call->inbox, error);

    return names;
}

bool wait_slot_take(struct wait_slot *slot, const struct call *call, GError **error)
{
    if (!call_check_timeout(slot->timeout_ms, error))
        return false;
    slot->service = call->service;
    return atomic_fetch_add(&slot->service->waiting, 1) < MAX_WAITING ||
           error_set(error, INBOX_ERROR_UNAVAILABLE,
                     "too many requests are already waiting for workers; try again later");
}

void wait_slot_clear(struct wait_slot *slot)
{
    if (slot->service)
        atomic_fetch_sub(&slot->service->waiting, 1);
}
