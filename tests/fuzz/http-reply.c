/*
 * Any answer gives the verdict that inbox-http(1) lists, with a wait within its bounds and an error
 * that is fit for the store and quotes no secret.
 *
 * An input is the lines STATUS, RETRY-AFTER and CONTENT-TYPE, and then the body. An empty line is a
 * header that is absent, and a ! after the status means that the exchange broke off.
 */
#include "fields.h"

#include "base/scan.h"
#include "transport/http/reply.h"

#define NOW_S 1800000000
#define PASSWORD "hunter2"
#define LOGIN_BASE64 "c2hvcDpodW50ZXIy"

static const struct destination *the_destination(void)
{
    static url_t url;
    static struct destination destination;

    if (!url.scheme) {
        g_assert_true(
            url_parse(&url, "http://shop:" PASSWORD "@127.0.0.1:1/#result=1&dead_on=410", NULL));
        g_assert_true(destination_init(&destination, &url, NULL));
    }
    return &destination;
}

static int64_t bounded_ms(int64_t seconds)
{
    return CLAMP(seconds, 1, REPLY_LONGEST_WAIT_MS / 1000) * 1000;
}

static void check_wait(const char *text)
{
    int64_t wait_ms = reply_wait_ms(text, NOW_S);
    guint64 seconds;

    g_assert_true(wait_ms == -1 || (wait_ms >= 1000 && wait_ms <= REPLY_LONGEST_WAIT_MS));
    if (g_ascii_isdigit(*text) &&
        g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, &seconds, NULL))
        g_assert_cmpint(wait_ms, ==, bounded_ms((int64_t)seconds));
}

static void check_date(int64_t ahead_s)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_unix_utc(NOW_S + ahead_s);
    g_autofree char *text = g_date_time_format(then, "%a, %d %b %Y %T GMT");

    g_assert_cmpint(reply_wait_ms(text, NOW_S), ==, bounded_ms(ahead_s));
}

static enum verdict_outcome outcome_for(const struct reply *reply)
{
    switch (reply->status) {
    case 400:
    case 410:
    case 413:
    case 415:
    case 422:
        return VERDICT_DEAD;
    case 429:
        return VERDICT_SNOOZE;
    case 503:
        return reply->retry_after ? VERDICT_SNOOZE : VERDICT_RETRY;
    default:
        return reply->status / 100 == 2 && !reply->failure ? VERDICT_DONE : VERDICT_RETRY;
    }
}

static void check_error(const char *text)
{
    g_assert_true(*text && strlen(text) <= VERDICT_MAX_ERROR && g_utf8_validate(text, -1, NULL));
    g_assert_null(strstr(text, PASSWORD));
    g_assert_null(strstr(text, LOGIN_BASE64));
}

/* The worker must read the verdict as it was meant. */
static void check_line(struct verdict verdict, GStringChunk *arena)
{
    g_autoptr(GString) line = g_string_new(NULL);
    struct verdict again;

    verdict.seq = 1;
    verdict_append(line, &verdict);
    g_assert_true(strchr(line->str, '\n') == line->str + line->len - 1);
    g_assert_true(verdict_parse(span_of_string(line), arena, &again, NULL));
    g_assert_true(again.seq == 1 && again.outcome == verdict.outcome && again.hold == verdict.hold);
    g_assert_cmpint(again.after_ms, ==, verdict.after_ms);
    if (verdict.result.data && !span_is(verdict.result, "null")) /* which is read as no result */
        g_assert_cmpuint(again.result.length, ==, verdict.result.length);
}

static void check_verdict(const struct reply *reply, GStringChunk *arena)
{
    struct verdict verdict = reply_judge(reply, the_destination(), NOW_S, arena);
    bool is_snooze = verdict.outcome == VERDICT_SNOOZE;
    struct span value;

    g_assert_cmpint(verdict.outcome, ==, outcome_for(reply));
    g_assert_cmpint(verdict.hold, ==, is_snooze ? HOLD_TENANT : HOLD_NONE);
    g_assert_cmpint(verdict.after_ms, ==,
                    is_snooze ? reply_wait_ms(reply->retry_after, NOW_S) : -1);
    g_assert_true(!verdict.error == (verdict.outcome == VERDICT_DONE));
    if (verdict.error)
        check_error(verdict.error);
    if (verdict.result.data)
        g_assert_true(!verdict.error && scan_value(verdict.result, &value, NULL));
    check_line(verdict, arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(256);
    struct span rest = fuzz_span(data, size);
    const char *status = fuzz_field(&rest, arena);
    const char *retry_after = fuzz_field(&rest, arena);
    const char *content_type = fuzz_field(&rest, arena);
    struct reply reply = {
        .status = (long)(g_ascii_strtoull(status, NULL, 10) % 1000),
        .failure = strchr(status, '!') ? "the connection was reset" : NULL,
        .retry_after = *retry_after ? retry_after : NULL,
        .content_type = *content_type ? content_type : NULL,
        .body = rest,
    };

    check_wait(retry_after);
    check_date((int64_t)(g_str_hash(retry_after) % 5000) - 500);
    check_verdict(&reply, arena);
    return 0;
}
