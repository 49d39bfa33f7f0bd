/*
 * Frames do not depend on where the chunks end, valid JSON is never cut or changed, and lines
 * are what a plain split gives.
 * The input's first three bytes choose the mode, the limit and the size of the chunks.
 */
#include "fuzz.h"

#include "base/scan.h"
#include "base/text.h"
#include "ingest/framer.h"
#include "ingest/sniff.h"

static void log_frames(GString *log, struct framer *framer, int64_t limit)
{
    struct frame frame;

    while (framer_next(framer, &frame)) {
        g_string_append_printf(log, "%d at %d:", frame.kind, (int)frame.line);
        if (frame.kind == FRAME_VALUE) {
            g_assert_true(frame.text.length > 0 && (int64_t)frame.text.length <= limit);
            span_append(log, frame.text);
        }
        g_string_append_c(log, '\n');
    }
}

static GString *frame_all(struct span text, enum framing framing, int64_t limit, size_t chunk)
{
    g_autoptr(framer_t) framer = framer_new(limit, framing);
    GString *log = g_string_new(NULL);

    for (size_t at = 0; at < text.length; at += chunk) {
        framer_feed(framer, (struct span){text.data + at, MIN(chunk, text.length - at)});
        log_frames(log, framer, limit);
    }
    framer_end(framer);
    log_frames(log, framer, limit);
    return log;
}

static void check_whole(struct span value)
{
    g_autoptr(GString) actual =
        frame_all(value, FRAMING_VALUES, (int64_t)value.length, value.length);
    g_autoptr(GString) expected = g_string_new("0 at 1:");

    span_append(expected, value);
    g_string_append_c(expected, '\n');
    g_assert_true(g_string_equal(actual, expected));
    g_assert_null(sniff(value));
}

static void assert_same(struct span actual, struct span expected)
{
    g_assert_cmpmem(actual.data, actual.length, expected.data, expected.length);
}

static struct framer *framer_of(struct span text, enum framing framing)
{
    struct framer *framer = framer_new(G_MAXINT32, framing);

    framer_feed(framer, text);
    framer_end(framer);
    return framer;
}

static void check_elements(struct span array)
{
    g_autoptr(framer_t) framer = framer_of(array, FRAMING_ELEMENTS);
    struct frame frame;
    struct scan scan;
    struct span element;

    for (scan_open(&scan, array, '['); scan_next(&scan, NULL, &element);) {
        g_assert_true(framer_next(framer, &frame) && frame.is_element && !frame.is_open);
        assert_same(frame.text, element);
    }
    g_assert_false(framer_next(framer, &frame));
}

static void check_lines(struct span text)
{
    g_autoptr(framer_t) framer = framer_of(text, FRAMING_LINES);
    const char *end = text.data + text.length;
    struct frame frame;

    for (const char *at = text.data; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct span line = span_between(at, newline ? newline : end);

        at = newline ? newline + 1 : end;
        while (line.length >= 3 && memcmp(line.data, BYTE_ORDER_MARK, 3) == 0)
            line = (struct span){line.data + 3, line.length - 3};
        if (!scan_trim(line).length)
            continue;
        line.length -= line.data[line.length - 1] == '\r';
        g_assert_true(framer_next(framer, &frame) && frame.is_open == !newline);
        assert_same(frame.text, line);
    }
    g_assert_false(framer_next(framer, &frame));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) whole = NULL;
    g_autoptr(GString) pieces = NULL;
    struct span text;
    struct span value;
    enum framing framing;
    int64_t limit;

    if (size <= 3)
        return 0;
    text = fuzz_span(data + 3, size - 3);
    framing = (enum framing)((data[0] & 1) | (data[0] & 4) >> 1);
    limit = data[0] & 2 ? data[1] + 1 : G_MAXINT32;
    whole = frame_all(text, framing, limit, text.length);
    pieces = frame_all(text, framing, limit, data[2] % 16 + 1U);
    g_assert_true(g_string_equal(whole, pieces));
    sniff(text);
    sniff_text(text);
    check_lines(text);
    if (!scan_value(text, &value, NULL))
        return 0;
    check_whole(value);
    if (value.data[0] == '[')
        check_elements(value);
    return 0;
}
