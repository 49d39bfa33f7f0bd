/*
 * Any body gives as many lines as it is said to, and each gets one receipt: it is an envelope with
 * a payload, and neither blank nor a source's event. Otherwise requests would be answered with the
 * receipts of others.
 */
#include "fuzz.h"

#include "base/scan.h"
#include "message/envelope.h"
#include "message/source_event.h"
#include "transport/http/envelopes.h"

#define EARLIER "an earlier line\n"

static void check_line(struct span line, GStringChunk *arena)
{
    g_autoptr(GError) error = NULL;
    struct message message;
    struct span reason;

    g_assert_cmpuint(scan_trim(line).length, >, 0);
    g_assert_cmpint(source_event_parse(line).kind, ==, SOURCE_EVENT_NONE);
    envelope_parse(line, arena, &message, NULL, &error);
    g_assert_no_error(error);
    g_assert_cmpint(message.payload_kind, !=, PAYLOAD_NONE);
    /* The listing of an invalid letter may stand for several inputs. */
    g_assert_false(scan_member(line, "reason", &reason));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct delivery_rules rules = {.max_bytes = 64 * KIB};
    g_autoptr(GStringChunk) arena = g_string_chunk_new(256);
    g_autoptr(GArray) headers = g_array_new(false, false, sizeof(struct request_header));
    g_autoptr(GString) body = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GString) lines = g_string_new(EARLIER);
    size_t count = envelopes_append(&(struct request){"POST", "/", headers, body}, &rules, lines);
    const char *line = lines->str + strlen(EARLIER);

    g_assert_true(g_str_has_prefix(lines->str, EARLIER));
    g_assert_cmpuint(count, <=, REQUEST_MAX_MESSAGES + 1);
    for (; count; count--) {
        const char *end = strchr(line, '\n');

        g_assert_nonnull(end);
        check_line(span_between(line, end), arena);
        line = end + 1;
    }
    g_assert_true(line == lines->str + lines->len);
    return 0;
}
