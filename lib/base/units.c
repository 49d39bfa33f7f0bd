#include "base/units.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define FIRST_TIME_US (-62135596800 * G_USEC_PER_SEC)    /* the years 1 */
#define LAST_TIME_US (253402300800 * G_USEC_PER_SEC - 1) /* to 9999 */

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

bool start_rate_parse(const char *text, struct start_rate *rate, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    g_autofree char *period = NULL;

    if (parts[0] && parts[1])
        period = g_strconcat(g_ascii_isalpha(parts[1][0]) ? "1" : "", parts[1], NULL);
    return (period && g_ascii_string_to_signed(parts[0], 10, 1, G_MAXINT32, &rate->starts, NULL) &&
            duration_parse(period, &rate->period_ms, NULL) && rate->period_ms > 0) ||
           error_set(error, INBOX_ERROR_DATA,
                     "'%.40s' is not a count and a duration, such as 100/1s", text);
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

bool time_parse(const char *text, int64_t *us, GError **error)
{
    g_autofree char *upper = g_ascii_strup(text, -1);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(upper, NULL);
    g_autoptr(GTimeZone) utc = NULL;

    if (time) {
        *us = g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
        /* An offset can carry the first or last day into a year that RFC 3339 cannot write. */
        *us = CLAMP(*us, FIRST_TIME_US, LAST_TIME_US);
        return true;
    }
    utc = g_time_zone_new_utc();
    time = g_date_time_new_from_iso8601(upper, utc);
    if (time)
        return error_set(error, INBOX_ERROR_DATA,
                         "a time with no zone (add Z or an offset such as +02:00): '%.40s'", text);
    return error_set(error, INBOX_ERROR_DATA,
                     "not an RFC 3339 time such as 2030-01-31T09:00:00Z: '%.40s'", text);
}

void time_append(GString *out, int64_t us)
{
    /* A batch shares one time of acceptance, so the last answer is usually the next. */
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
