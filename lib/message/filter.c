#include "message/filter.h"

#include "message/content.h"
#include "message/group.h"
#include "message/path.h"

#define FIELD(name) offsetof(struct filter, name)
#define STATES "ready|scheduled|blocked|leased|retrying|done|dead|removed"
#define REASONS                                                                                    \
    "attempts|rejected|crashed|invalid|conflict|unknown_type|hook|cancelled|purged|erased|"        \
    "expired|superseded"
#define TIME_FORMS                                                                                 \
    "an age such as 2h, a time such as 2026-01-31T09:00:00Z, or a day (2026-01-31, yesterday or "  \
    "today), which starts at local midnight"

const struct cli_option filter_options[] = {
    {"id", 0, CLI_LIST, FIELD(ids), "ID", "Select messages with this id"},
    {"type", 0, CLI_LIST, FIELD(types), "TYPE", "Select messages of this type"},
    {"tenant", 0, CLI_LIST, FIELD(tenants), "NAME", "Select messages of this tenant"},
    {"key", 0, CLI_LIST, FIELD(keys), "KEY", "Select messages with this key"},
    {"correlation-id", 0, CLI_LIST, FIELD(correlation_ids), "ID",
     "Select messages with this correlation id"},
    {"state", 0, CLI_LIST, FIELD(state_names), STATES, "Select messages in this state"},
    {"reason", 0, CLI_LIST, FIELD(reasons), "REASON",
     "Select messages that are dead or removed for this reason, such as attempts, rejected, "
     "invalid or expired"},
    {"error", 0, CLI_LIST, FIELD(errors), "TEXT",
     "Select messages whose latest error contains this text, in which * matches anything"},
    {"group", 0, CLI_LIST, FIELD(groups), "ID",
     "Select the dead letters of this group; inbox-dlq --json prints the ids of the groups"},
    {"where", 0, CLI_LIST, FIELD(wheres), "PATH=VALUE",
     "Select messages whose payload has this value, as in .order.id=17"},
    {"contains", 0, CLI_LIST, FIELD(contains), "TEXT",
     "Select messages that contain this text in the payload, a header, an error or any other "
     "member"},
    {"since", 0, CLI_TEXT, FIELD(since_text), "TIME",
     "Select messages from this time on. TIME is " TIME_FORMS},
    {"until", 0, CLI_TEXT, FIELD(until_text), "TIME",
     "Select messages from before this time, which is written as for --since"},
    {"limit", 0, CLI_POSITIVE, FIELD(limit), "N",
     "Select only the first N messages, in the order accepted"},
    {0},
};

const struct filter filter_everything = {.states = FILTER_ANY_STATE};

/* One --where. */
struct condition {
    char **path;
    const char *value;
};

static GPtrArray *list_of(const struct filter *filter, const struct cli_option *option)
{
    return option->kind == CLI_LIST ? *(GPtrArray *const *)((const char *)filter + option->offset)
                                    : NULL;
}

/* An empty value may be an unset shell variable, and must not select everything. */
static bool check_texts(const struct filter *filter, GError **error)
{
    for (const struct cli_option *option = filter_options; option->name; option++) {
        const GPtrArray *list = list_of(filter, option);

        for (guint i = 0; list && i < list->len; i++) {
            const char *text = list->pdata[i];

            if (!*text)
                return error_set(error, INBOX_ERROR_USAGE, "--%s is empty", option->name);
            if (list != filter->contains && !g_utf8_validate(text, -1, NULL))
                return error_set(error, INBOX_ERROR_USAGE, "--%s is not UTF-8", option->name);
        }
    }
    return true;
}

static bool check_choices(const char *name, const GPtrArray *list, const char *choices,
                          GError **error)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);

    for (guint i = 0; list && i < list->len; i++) {
        if (!g_strv_contains((const char *const *)words, list->pdata[i]))
            return error_set(error, INBOX_ERROR_USAGE, "--%s: '%s' is not one of %s", name,
                             (char *)list->pdata[i], choices);
    }
    return true;
}

static bool read_states(struct filter *filter, unsigned allowed, GError **error)
{
    filter->states = filter->state_names ? 0 : allowed;
    for (guint i = 0; filter->state_names && i < filter->state_names->len; i++) {
        const char *name = filter->state_names->pdata[i];

        filter->states |= FILTER_STATE(listing_state_parse(name));
        if (filter->states & ~allowed)
            return error_set(error, INBOX_ERROR_USAGE,
                             "--state: this command does not apply to %s messages", name);
    }
    if (filter->reasons)
        filter->states &= FILTER_STATE(LISTING_DEAD) | FILTER_STATE(LISTING_REMOVED);
    return filter->states || error_set(error, INBOX_ERROR_USAGE,
                                       "--reason: only a dead or removed message has a reason");
}

static bool read_groups(struct filter *filter, GError **error)
{
    if (!filter->groups)
        return true;
    for (guint i = 0; i < filter->groups->len; i++) {
        if (!group_is_id(filter->groups->pdata[i]))
            return error_set(error, INBOX_ERROR_USAGE,
                             "--group: '%s' is not the id of a group; inbox-dlq --json prints them",
                             (char *)filter->groups->pdata[i]);
    }
    filter->states &= FILTER_STATE(LISTING_DEAD);
    return filter->states ||
           error_set(error, INBOX_ERROR_USAGE, "--group: only a dead letter is in a group");
}

static int number_at(const char *text)
{
    return (int)g_ascii_strtoll(text, NULL, 10);
}

/* Whether `text` has the form of a day. If that date does not exist, `day` is left invalid. */
static bool read_day(const char *text, GDate *day)
{
    bool is_yesterday = g_ascii_strcasecmp(text, "yesterday") == 0;

    if (is_yesterday || g_ascii_strcasecmp(text, "today") == 0) {
        g_date_set_time_t(day, g_get_real_time() / G_USEC_PER_SEC);
        g_date_subtract_days(day, is_yesterday);
        return true;
    }
    if (!g_regex_match_simple("^[0-9]{4}-[0-9]{2}-[0-9]{2}\\z", text, G_REGEX_RAW, 0))
        return false;
    if (g_date_valid_dmy(number_at(text + 8), number_at(text + 5), number_at(text)))
        g_date_set_dmy(day, number_at(text + 8), number_at(text + 5), number_at(text));
    return true;
}

/*
 * Recognize a number that was meant as a date or a time. Read as seconds ago it would be months or
 * decades, and would select far more than was meant.
 */
static const char *mistaken_number(const char *text)
{
    if (g_ascii_string_to_unsigned(text, 10, 1000000000, G_MAXUINT64, NULL, NULL))
        return "a Unix time";
    if (g_regex_match_simple("^20[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$", text,
                             G_REGEX_RAW, 0))
        return "a date with no hyphens";
    return NULL;
}

static bool read_moment(const char *name, const char *text, struct moment *moment, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *mistake = text ? mistaken_number(text) : NULL;
    GDate day = {0};

    moment->given = text;
    if (mistake)
        return error_set(error, INBOX_ERROR_USAGE, "--%s: %s looks like %s; write " TIME_FORMS,
                         name, text, mistake);
    if (!text || duration_parse(text, &moment->ago_ms, NULL) ||
        time_parse(text, &moment->us, &cause))
        return true;
    if (!read_day(text, &day))
        return error_set(error, INBOX_ERROR_USAGE,
                         "--%s takes a duration such as 2h, a date such as 2026-01-31, yesterday, "
                         "today, or a time: %s",
                         name, cause->message);
    if (!g_date_valid(&day))
        return error_set(error, INBOX_ERROR_USAGE,
                         "--%s: there is no date %s; a date is YEAR-MONTH-DAY", name, text);
    moment->us = day_start_us(&day);
    return true;
}

int64_t moment_us(const struct moment *moment, int64_t now_us)
{
    if (!moment->given)
        return 0;
    return moment->ago_ms < 0 ? MAX(moment->us, 1) : now_us - moment->ago_ms * 1000;
}

static void clear_condition(void *condition)
{
    g_strfreev(((struct condition *)condition)->path);
}

/* A quoted step may hold an equals sign, so split at the first sign that follows a valid path. */
static bool add_condition(struct filter *filter, const char *text, GError **error)
{
    for (const char *sign = strchr(text, '='); sign; sign = strchr(sign + 1, '=')) {
        g_autofree char *path = g_strstrip(g_strndup(text, (size_t)(sign - text)));
        struct condition condition = {path_parse(path, NULL), sign + 1};

        if (!condition.path)
            continue;
        /* As in jq: .order == 17 */
        condition.value += *condition.value == '=';
        if (sign[-1] == ' ')
            condition.value += strspn(condition.value, " ");
        g_array_append_val(filter->conditions, condition);
        return *condition.value ||
               error_set(error, INBOX_ERROR_USAGE,
                         "--where: '%s' has no value; write \"\" for the empty string", text);
    }
    return error_set(error, INBOX_ERROR_USAGE,
                     "--where: '%s' is not PATH=VALUE, such as .order.id=17 or /order/id=17", text);
}

bool filter_prepare(struct filter *filter, unsigned states, GError **error)
{
    filter->since.ago_ms = filter->until.ago_ms = -1;
    filter->conditions = g_array_new(false, false, sizeof(struct condition));
    g_array_set_clear_func(filter->conditions, clear_condition);
    if (!check_texts(filter, error) ||
        !check_choices("state", filter->state_names, STATES, error) ||
        !check_choices("reason", filter->reasons, REASONS, error))
        return false;
    for (guint i = 0; filter->wheres && i < filter->wheres->len; i++) {
        if (!add_condition(filter, filter->wheres->pdata[i], error))
            return false;
    }
    return read_states(filter, states, error) && read_groups(filter, error) &&
           read_moment("since", filter->since_text, &filter->since, error) &&
           read_moment("until", filter->until_text, &filter->until, error);
}

bool filter_check_removal(const struct filter *filter, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int64_t ms;

    return filter->until.ago_ms < 0 || duration_parse_with_unit(filter->until_text, &ms, &cause) ||
           error_set(error, INBOX_ERROR_USAGE, "--until: %s", cause->message);
}

bool filter_is_given(const struct filter *filter)
{
    for (const struct cli_option *option = filter_options; option->name; option++) {
        if (list_of(filter, option))
            return true;
    }
    return filter->since_text || filter->until_text || filter->limit;
}

static bool has_text(GPtrArray *list, const char *text)
{
    return list && g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL);
}

bool filter_asks_for(const struct filter *filter, const struct listing *letter)
{
    return has_text(filter->reasons, letter->reason) || has_text(filter->ids, letter->message.id);
}

const char *filter_hint(const struct filter *filter)
{
    const char *value;

    if (filter->contains)
        return filter->contains->pdata[0];
    if (!filter->wheres)
        return NULL;
    value = g_array_index(filter->conditions, struct condition, 0).value;
    return strchr("{[\" ", *value) ? NULL : value;
}

static bool meets_conditions(const struct filter *filter, enum payload_kind kind,
                             struct span payload)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    struct span json;

    if (!content_as_json(kind, payload, &json))
        return false;
    for (guint i = 0; i < filter->conditions->len; i++) {
        const struct condition *condition = &g_array_index(filter->conditions, struct condition, i);
        struct span token;

        if (!path_follow(condition->path, json, arena, &token) ||
            !content_equals(token, condition->value))
            return false;
    }
    return true;
}

static bool is_in_groups(GPtrArray *groups, const struct listing *letter)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    struct group_id id = group_of(letter, listing_last_error(letter, arena));

    return has_text(groups, id.text);
}

bool filter_matches_rest(const struct filter *filter, const struct listing *listing)
{
    if (filter->groups && !is_in_groups(filter->groups, listing))
        return false;
    for (guint i = 0; filter->contains && i < filter->contains->len; i++) {
        if (!content_holds(listing, filter->contains->pdata[i]))
            return false;
    }
    return !filter->wheres ||
           meets_conditions(filter, listing->message.payload_kind, listing->message.payload) ||
           meets_conditions(filter, listing->original_kind, listing->original);
}

void filter_clear(struct filter *filter)
{
    g_clear_pointer(&filter->conditions, g_array_unref);
}
