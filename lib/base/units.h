/* Durations, sizes and times as people write them. Parsers fail with INBOX_ERROR_DATA. */
#pragma once

#include "base/error.h"
#include "base/limits.h"

#include <stdint.h>

#define KIB ((int64_t)1024)
#define MIB (1024 * KIB)

/* "250ms", "1h30m", "1.5d". A bare number is seconds. */
bool duration_parse(const char *text, int64_t *ms, GError **error);

/*
 * Like duration_parse(), for options that delete. Only 0 may lack a unit, since a user who writes
 * 90 might mean days.
 */
bool duration_parse_with_unit(const char *text, int64_t *ms, GError **error);

/* The two largest units, as in "1h30m". The caller frees it. */
char *duration_format(int64_t ms);

/* At most `starts` starts in any period of `period_ms`. Both are above 0. */
struct start_rate {
    int64_t starts;
    int64_t period_ms;
};

/* "100/1s", "5/1h30m". "10/s" is "10/1s". */
bool start_rate_parse(const char *text, struct start_rate *rate, GError **error);

/* "512KiB", "4MiB", "1MB". A bare number is bytes. */
bool size_parse(const char *text, int64_t *bytes, GError **error);

/* A time as inbox-envelope(5) describes it, in microseconds since 1970. The zone is required. */
bool time_parse(const char *text, int64_t *us, GError **error);

/* The first instant of a day in the local time zone, even if the clocks skip or repeat midnight. */
int64_t day_start_us(const GDate *day);

/* Append RFC 3339 in UTC, with microseconds. */
void time_append(GString *out, int64_t us);

/* Append a comma and a JSON member whose value is the time in RFC 3339, or null if `us` is 0. */
void time_append_member(GString *out, const char *name, int64_t us);

/* The milliseconds from `then_us` to `now_us`. 0 if `then_us` is 0 or is the later time. */
int64_t elapsed_ms(int64_t then_us, int64_t now_us);

/* A clock for deadlines: it never jumps back, and counts time spent suspended. */
int64_t clock_ms(void);

/* How long to wait before reconnecting, after this many failures in a row (from 1). */
int64_t reconnect_delay_ms(int failures);
