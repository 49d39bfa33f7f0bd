#include "generate.h"

#include "base/units.h"

#define INVALID INT64_MIN

struct reading {
    const char *text;
    int64_t value;
};

static void check_readings(bool (*parse)(const char *, int64_t *, GError **),
                           const struct reading *readings)
{
    for (; readings->text; readings++) {
        g_autoptr(GError) error = NULL;
        int64_t value = INVALID;

        g_assert_cmpint(parse(readings->text, &value, &error), ==, readings->value != INVALID);
        g_assert_cmpint(value, ==, readings->value);
        g_assert_cmpint(error_is(error, INBOX_ERROR_DATA), ==, readings->value == INVALID);
    }
}

static void durations_are_read_as_people_write_them(void)
{
    static const struct reading readings[] = {
        {"250ms", 250},
        {"30", 30000},
        {"0.5", 500},
        {"1h30m", 5400000},
        {"1h 30m", 5400000},
        {"1.5d", 129600000},
        {"0", 0},
        {"", INVALID},
        {"-1s", INVALID},
        {"1e3", INVALID},
        {"1h30", INVALID},
        {"5 minutes", INVALID},
        {"36501d", INVALID},
        {"0x10s", INVALID},
        {0},
    };

    check_readings(duration_parse, readings);
}

static void sizes_are_read_as_people_write_them(void)
{
    static const struct reading readings[] = {
        {"17", 17},    {"512KiB", 524288}, {"1.5 MiB", 1572864}, {"1MB", 1000000},
        {"", INVALID}, {"1M1K", INVALID},  {"-1", INVALID},      {"9999999999GiB", INVALID},
        {0},
    };

    check_readings(size_parse, readings);
}

static void times_need_a_zone(void)
{
    static const struct reading readings[] = {
        {"1970-01-01T00:00:01Z", 1000000},
        {"1970-01-01 02:00:01.25+02:00", 1250000},
        {"1969-12-31t23:59:59z", -1000000},
        {"0001-01-01T00:00:00+01:00", -62135596800000000},
        {"19700101T010001,5+0100", 1500000},
        {"1970-01-01 00:00:01.9999999 -00:01", 61999999},
        {"1970-01-01T00:00:60Z", 59000000},
        {"1970-01-01T24:00:00Z", INVALID},
        {"1970-01-01T00:00:01", INVALID},
        {"2030-02-30T00:00:00Z", INVALID},
        {"01/02/2030", INVALID},
        {0},
    };

    check_readings(time_parse, readings);
}

static void a_day_starts_at_its_first_local_instant(void)
{
    static const char *const cases[][3] = {
        {"UTC", "2026-01-31", "2026-01-31T00:00:00Z"},
        {"<+0545>-5:45", "2026-01-31", "2026-01-31T00:00:00+05:45"},
        {"Europe/Berlin", "2026-03-29", "2026-03-29T00:00:00+01:00"},
        {"Europe/Berlin", "2026-03-30", "2026-03-30T00:00:00+02:00"},
        {"America/Sao_Paulo", "2018-11-04", "2018-11-04T01:00:00-02:00"}, /* midnight is skipped */
        {"America/Sao_Paulo", "2019-02-17", "2019-02-17T00:00:00-03:00"}, /* 23:00 comes twice */
        {"America/Havana", "2019-11-03", "2019-11-03T00:00:00-04:00"},    /* midnight comes twice */
        {"Asia/Beirut", "2019-03-31", "2019-03-31T01:00:00+03:00"},
        {"Pacific/Apia", "2011-12-30", "2011-12-31T00:00:00+14:00"}, /* the whole day is skipped */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GDate day = {0};
        int64_t expected;

        g_setenv("TZ", cases[i][0], true);
        g_date_set_parse(&day, cases[i][1]);
        g_assert_true(time_parse(cases[i][2], &expected, NULL));
        g_assert_cmpint(day_start_us(&day), ==, expected);
    }
}

static void a_printed_time_reads_back(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(NULL);

    for (int round = 0; round < ROUNDS * 10; round++) {
        int64_t us = (int64_t)g_rand_double_range(random, -6e10, 2.5e11) * G_USEC_PER_SEC +
                     g_rand_int_range(random, 0, G_USEC_PER_SEC);
        int64_t again;

        time_append(g_string_truncate(text, 0), us);
        g_assert_true(time_parse(text->str, &again, NULL));
        g_assert_cmpint(again, ==, us);
    }
}

static void a_duration_prints_its_two_largest_units(void)
{
    static const struct reading readings[] = {
        {"0s", 0}, {"250ms", 250}, {"1s500ms", 1500}, {"1h30m", 5412345}, {"7d", 604800000},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
        g_autofree char *text = duration_format(readings[i].value);

        g_assert_cmpstr(text, ==, readings[i].text);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST("units", durations_are_read_as_people_write_them);
    ADD_TEST("units", sizes_are_read_as_people_write_them);
    ADD_TEST("units", times_need_a_zone);
    ADD_TEST("units", a_day_starts_at_its_first_local_instant);
    ADD_TEST("units", a_printed_time_reads_back);
    ADD_TEST("units", a_duration_prints_its_two_largest_units);
    return g_test_run();
}
