#include "ctl/settings.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/table.h"
#include "message/message.h"
#include "store/control.h"

#include <jansson.h>

#define CLEAR "none"

/* A kind of value. `read` returns the values of its columns, or NULL if the text is invalid. */
struct kind {
    const char *form;
    const char *suffixes[3]; /* appended to a setting's `column` to name each of its columns */
    json_t *(*read)(const char *text);
};

static json_t *read_conflict_rule(const char *text)
{
    return g_str_equal(text, "keep") || g_str_equal(text, "drop") ? json_pack("[s]", text) : NULL;
}

static json_t *read_count(const char *text)
{
    int64_t count;

    if (!g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &count, NULL))
        return NULL;
    return json_pack("[I]", (json_int_t)count);
}

static json_t *read_rate(const char *text)
{
    struct start_rate rate;

    if (!start_rate_parse(text, &rate, NULL))
        return NULL;
    return json_pack("[II]", (json_int_t)rate.starts, (json_int_t)rate.period_ms);
}

static json_t *read_age(const char *text)
{
    int64_t ms;

    return duration_parse_with_unit(text, &ms, NULL) ? json_pack("[I]", (json_int_t)ms) : NULL;
}

static const struct kind conflict_rule = {"keep|drop", {""}, read_conflict_rule};
static const struct kind count = {"N", {""}, read_count};
static const struct kind rate = {"N/DURATION (such as 20/1s)", {"_starts", "_ms"}, read_rate};
static const struct kind age = {"DURATION (with a unit, such as 7d)", {"_ms"}, read_age};

/* share/sql/code/22-inboxes.sql stores the settings, and has their defaults. */
static const struct setting {
    const char *name;
    const char *column;
    const struct kind *kind;
    bool of_tenant; /* a tenant may have a value of its own */
} settings[] = {
    {"on-conflict", "on_conflict", &conflict_rule, false},
    {"concurrency", "concurrency", &count, true},
    {"rate", "rate", &rate, true},
    {"tenant-concurrency", "tenant_concurrency", &count, false},
    {"tenant-rate", "tenant_rate", &rate, false},
    {"keep-payloads", "keep_payloads", &age, false},
    {"keep-ids", "keep_ids", &age, false},
};

/* The changes that one command asks for. */
struct request {
    const char *tenant; /* NULL to change the inbox's own settings */
    json_t *columns;
};

static bool applies(const struct setting *setting, const struct request *request)
{
    return !request->tenant || setting->of_tenant;
}

static bool refuse(const struct request *request, const char *problem, const char *word,
                   GError **error)
{
    g_autoptr(GString) forms = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (applies(&settings[i], request))
            g_string_append_printf(forms, "%s=%s, ", settings[i].name, settings[i].kind->form);
    }
    if (!word)
        return error_set(error, INBOX_ERROR_USAGE, "%s: write %sor " CLEAR " as a value", problem,
                         forms->str);
    return error_set(error, INBOX_ERROR_USAGE, "'%s' %s: write %sor " CLEAR " as a value", word,
                     problem, forms->str);
}

static const struct setting *find_setting(const struct request *request, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (g_strcmp0(settings[i].name, name) == 0 && applies(&settings[i], request))
            return &settings[i];
    }
    return NULL;
}

static bool add_columns(struct request *request, const struct setting *setting,
                        const json_t *values, GError **error)
{
    for (size_t i = 0; setting->kind->suffixes[i]; i++) {
        g_autofree char *column = g_strconcat(setting->column, setting->kind->suffixes[i], NULL);
        const json_t *earlier = json_object_get(request->columns, column);

        if (earlier && !json_equal(earlier, json_array_get(values, i)))
            return error_set(error, INBOX_ERROR_USAGE, "%s is given twice, with different values",
                             setting->name);
        json_object_set(request->columns, column, json_array_get(values, i));
    }
    return true;
}

static bool add_change(struct request *request, const char *word, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(word, "=", 2);
    const struct setting *setting = find_setting(request, parts[0]);
    json_auto_t *values = NULL;

    if (!setting)
        return refuse(request,
                      request->tenant ? "is not a setting of a tenant" : "is not a setting", word,
                      error);
    if (parts[1])
        values = g_str_equal(parts[1], CLEAR) ? json_pack("[nn]") : setting->kind->read(parts[1]);
    if (!values)
        return refuse(request, "has a missing or invalid value", word, error);
    /*
     * Refuse a limit of 0. The only way to pause an inbox is `pause`, which every tool shows and
     * `resume` ends.
     */
    if (!request->tenant && setting->kind == &count && json_is_integer(json_array_get(values, 0)) &&
        json_integer_value(json_array_get(values, 0)) == 0)
        return error_set(error, INBOX_ERROR_USAGE,
                         "'%s' would let nothing start: write %s=N with 1 or more, or " CLEAR
                         " for no limit. To pause the inbox, use inbox-ctl pause, and to pause a "
                         "tenant, inbox-ctl set --tenant NAME concurrency=0",
                         word, setting->name);
    return add_columns(request, setting, values, error);
}

static bool read_request(struct request *request, char **words, GError **error)
{
    if (request->tenant && !text_is_name(request->tenant, MESSAGE_MAX_NAME))
        return error_set(error, INBOX_ERROR_USAGE,
                         "--tenant needs a name of 1 to 255 bytes of UTF-8");
    if (!*words)
        return refuse(request, "say what to set", NULL, error);
    for (; *words; words++) {
        if (!add_change(request, *words, error))
            return false;
    }
    return true;
}

bool settings_change(struct store *store, const char *inbox, const char *tenant, char **words,
                     GError **error)
{
    json_auto_t *columns = json_object();
    g_autofree char *text = NULL;
    g_auto(GStrv) names = NULL;

    if (!read_request(&(struct request){tenant, columns}, words, error))
        return false;
    text = json_dumps(columns, JSON_COMPACT);
    names = inbox ? g_strdupv((char *[]){(char *)inbox, NULL}) : store_inboxes(store, NULL, error);
    for (char **name = names; name && *name; name++) {
        if (!store_change_settings(store, *name, tenant, text, error))
            return false;
        log_info("set", "the settings of %s are changed", *name);
    }
    return names;
}

static void print_settings(const char *inbox, json_t *values)
{
    json_auto_t *line = json_pack("{ss}", "inbox", inbox);
    g_autofree char *dump = NULL;
    g_autoptr(GString) text = NULL;

    json_object_update(line, values);
    dump = json_dumps(line, JSON_COMPACT);
    text = g_string_new(dump);
    json_line_print(text);
}

bool settings_print(struct store *store, const char *inbox, GError **error)
{
    g_auto(GStrv) names = NULL;
    json_auto_t *stored = NULL;

    if (!store_connect(store, error))
        return false;
    if (!store_has_schema(store))
        return true;
    names = store_inboxes(store, inbox, error);
    stored = names ? store_settings(store, inbox, error) : NULL;
    for (char **name = names; stored && *name; name++)
        print_settings(*name, json_object_get(stored, *name));
    return stored;
}
