#include "base/units.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define DAY_S 86400

struct unit {
    const char *name;
    double factor;
};

static const struct unit time_units[] = {
    {"d", 86400e3}, {"h", 3600e3}, {"m", 60e3}, {"s", 1e3}, {"ms", 1}, {NULL, 0},
};

static const struct unit size_units[] = {
    {"", 1},         {"B", 1},      {"K", 0x1p10},   {"KiB", 0x1p10}, {"KB", 1e3},
    {"kB", 1e3},     {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},     {"G", 0x1p30},
    {"GiB", 0x1p30}, {"GB", 1e9},   {NULL, 0},
};

/* Read a decimal number with no sign or exponent. Returns what follows it, or NULL. */
static const char *read_number(const char *text, double *number)
{
    const char *end = text + strspn(text, "0123456789.");
    char *parsed;

    *number = g_ascii_strtod(text, &parsed);
    return end > text && parsed == end ? end : NULL;
}

/* Add a number and its unit to `total`. Returns what follows them, or NULL. */
static const char *read_quantity(const char *text, const struct unit *units, double *total)
{
    double number;
    const char *name = read_number(text, &number);
    size_t length = 0;

    if (!name)
        return NULL;
    name += strspn(name, " ");
    while (g_ascii_isalpha(name[length]))
        length++;
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strlen(unit->name) == length && strncmp(name, unit->name, length) == 0) {
            *total += number * unit->factor;
            return name + length + strspn(name + length, " ");
        }
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *ms, GError **error)
{
    double total;
    const char *rest = read_number(text, &total);

    if (rest && !*rest) {
        total *= 1000;
    } else {
        total = 0;
        rest = read_quantity(text, time_units, &total);
        while (rest && *rest)
            rest = read_quantity(rest, time_units, &total);
    }
    if (!rest)
        return error_set(error, INBOX_ERROR_DATA,
                         "not a duration such as 250ms, 30s, 1h30m or 7d: '%.40s'", text);
    if (total > (double)DURATION_MAX_MS)
        return error_set(error, INBOX_ERROR_DATA, "longer than 100 years: '%.40s'", text);
    *ms = llround(total);
    return true;
}

bool duration_parse_with_unit(const char *text, int64_t *ms, GError **error)
{
    return duration_parse(text, ms, error) &&
           (*ms == 0 || strpbrk(text, "smhd") ||
            error_set(error, INBOX_ERROR_DATA, "'%s' needs a unit, as in %sd for days", text,
                      text));
}

char *duration_format(int64_t ms)
{
    const struct unit *unit = time_units;
    int64_t size;
    int64_t lesser;

    while (unit[1].name && (double)ms < unit->factor)
        unit++;
    size = (int64_t)unit->factor;
    if (!unit[1].name)
        return ms ? g_strdup_printf("%dms", (int)ms) : g_strdup("0s");
    lesser = ms % size / (int64_t)unit[1].factor;
    if (lesser == 0)
        return g_strdup_printf("%d%s", (int)(ms / size), unit->name);
    return g_strdup_printf("%d%s%d%s", (int)(ms / size), unit->name, (int)lesser, unit[1].name);
}

static bool refuse_rate(const char *text, const char *fault, GError **error)
{
    return error_set(error, INBOX_ERROR_DATA, "'%.40s' has %s; write a rate such as 100/1s", text,
                     fault);
}

bool start_rate_parse(const char *text, struct start_rate *rate, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    g_autofree char *period = NULL;

    if (!parts[0] || !parts[1])
        return refuse_rate(text, "no period", error);
    if (!g_ascii_string_to_signed(parts[0], 10, 1, G_MAXINT32, &rate->starts, NULL))
        return refuse_rate(text, "a count that is not a whole number from 1 to 2147483647", error);
    period = g_strconcat(g_ascii_isalpha(parts[1][0]) ? "1" : "", parts[1], NULL);
    if (!duration_parse(period, &rate->period_ms, NULL) || rate->period_ms <= 0)
        return refuse_rate(text, "a period that is not a duration above 0", error);
    return true;
}

bool size_parse(const char *text, int64_t *bytes, GError **error)
{
    double total = 0;
    const char *rest = read_quantity(text, size_units, &total);

    if (!rest || *rest || total > 0x1p50)
        return error_set(error, INBOX_ERROR_DATA, "not a size such as 512KiB or 4MiB: '%.40s'",
                         text);
    *bytes = llround(total);
    return true;
}

/* The capture groups of time_form(). inbox.member_time_us(), in SQL, accepts the same forms. */
enum time_part {
    YEAR = 1,
    MONTH = 3,
    DAY,
    HOUR,
    MINUTE = 7,
    SECOND,
    FRACTION,
    ZONE,
    SIGN
};

static const GRegex *time_form(void)
{
    static GRegex *form;
    static gsize is_made;

    if (g_once_init_enter(&is_made)) {
        form = g_regex_new("^([0-9]{4})(-?)([0-9]{2})\\2([0-9]{2})[Tt ]"
                           "([01][0-9]|2[0-3])(:?)([0-5][0-9])\\6([0-5][0-9]|60)(?:[.,]([0-9]+))?"
                           "(?: ?([Zz]|([-+])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?))?\\z",
                           G_REGEX_RAW, 0, NULL);
        g_once_init_leave(&is_made, 1);
    }
    return form;
}

/* Where a capture group's text starts, or NULL if that part of the time is absent. */
static const char *part_text(const GMatchInfo *match, int part)
{
    int start = -1;

    g_match_info_fetch_pos(match, part, &start, NULL);
    return start < 0 ? NULL : g_match_info_get_string(match) + start;
}

/* The number in the first `digits` digits of a part, padded on the right with zeros. */
static int part_value(const GMatchInfo *match, int part, int digits)
{
    const char *at = part_text(match, part);
    int value = 0;

    while (digits--)
        value = value * 10 + (at && g_ascii_isdigit(*at) ? *at++ - '0' : 0);
    return value;
}

static int64_t offset_s(const GMatchInfo *match)
{
    const char *sign = part_text(match, SIGN);
    int minutes = part_value(match, SIGN + 1, 2) * 60 + part_value(match, SIGN + 2, 2);

    return (sign && *sign == '-' ? -60 : 60) * minutes;
}

bool time_parse(const char *text, int64_t *us, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GDateTime) time = NULL;

    /* A leap second is taken as the second before it. */
    if (g_regex_match(time_form(), text, 0, &match))
        time = g_date_time_new_utc(part_value(match, YEAR, 4), part_value(match, MONTH, 2),
                                   part_value(match, DAY, 2), part_value(match, HOUR, 2),
                                   part_value(match, MINUTE, 2),
                                   MIN(part_value(match, SECOND, 2), 59));
    if (!time)
        return error_set(error, INBOX_ERROR_DATA,
                         "not an RFC 3339 time such as 2030-01-31T09:00:00Z: '%.40s'", text);
    if (!part_text(match, ZONE))
        return error_set(error, INBOX_ERROR_DATA,
                         "a time with no zone (add Z or an offset such as +02:00): '%.40s'", text);
    *us = (g_date_time_to_unix(time) - offset_s(match)) * G_USEC_PER_SEC +
          part_value(match, FRACTION, 6);
    *us = CLAMP(*us, TIME_FIRST_US, TIME_LAST_US);
    return true;
}

static time_t local_offset_s(time_t instant)
{
    struct tm parts = {0};

    localtime_r(&instant, &parts);
    return parts.tm_gmtoff;
}

int64_t day_start_us(const GDate *day)
{
    struct tm parts;
    time_t midnight; /* as if the zone were UTC */
    time_t by_old_offset;
    time_t by_new_offset;

    tzset();
    g_date_to_struct_tm(day, &parts);
    midnight = timegm(&parts);
    by_old_offset = midnight - local_offset_s(midnight - DAY_S);
    by_new_offset = midnight - local_offset_s(by_old_offset);
    /* Where midnight is skipped, the new offset leads back into the day before. */
    if (by_new_offset + local_offset_s(by_new_offset) < midnight)
        return (int64_t)by_old_offset * G_USEC_PER_SEC;
    return (int64_t)by_new_offset * G_USEC_PER_SEC;
}

void time_append(GString *out, int64_t us)
{
    /* Cache the last result, since all the messages of a batch have the same time of acceptance. */
    static _Thread_local int64_t last_us;
    static _Thread_local char last_text[96];

    if (us != last_us || !last_text[0]) {
        int fraction = (int)((us % G_USEC_PER_SEC + G_USEC_PER_SEC) % G_USEC_PER_SEC);
        time_t seconds = (us - fraction) / G_USEC_PER_SEC;
        struct tm parts = {0};

        gmtime_r(&seconds, &parts);
        g_snprintf(last_text, sizeof last_text, "%04d-%02d-%02dT%02d:%02d:%02d.%06dZ",
                   parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
                   parts.tm_min, parts.tm_sec, fraction);
        last_us = us;
    }
    g_string_append(out, last_text);
}

void time_append_member(GString *out, const char *name, int64_t us)
{
    g_string_append_printf(out, ",\"%s\":%s", name, us ? "\"" : "null");
    if (us) {
        time_append(out, us);
        g_string_append_c(out, '"');
    }
}

int64_t elapsed_ms(int64_t then_us, int64_t now_us)
{
    return then_us ? MAX(now_us - then_us, 0) / 1000 : 0;
}

int64_t clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t reconnect_delay_ms(int failures)
{
    int ceiling_ms = MIN(100 << CLAMP(failures - 1, 0, 6), 5000);

    return g_random_int_range(ceiling_ms / 2, ceiling_ms + 1);
}
