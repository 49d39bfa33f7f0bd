#include "message/verdict.h"

#include "base/scan.h"
#include "base/text.h"

static const char *const outcomes[] = {
    [VERDICT_DONE] = "done",
    [VERDICT_RETRY] = "retry",
    [VERDICT_DEAD] = "dead",
    [VERDICT_SNOOZE] = "snooze",
};

static const char *const holds[] = {
    [HOLD_INBOX] = "inbox",
    [HOLD_TENANT] = "tenant",
    [HOLD_WORKER] = "worker",
};

const char *hold_scope_name(enum hold_scope scope)
{
    return holds[scope];
}

char *verdict_error_text(struct span bytes)
{
    char *text = g_utf8_make_valid(bytes.data, (gssize)MIN(bytes.length, VERDICT_MAX_ERROR));

    if (strlen(text) > VERDICT_MAX_ERROR)
        *g_utf8_find_prev_char(text, text + VERDICT_MAX_ERROR + 1) = '\0';
    return text;
}

char *verdict_complaint(struct span line, const GError *cause)
{
    g_autofree char *start =
        g_utf8_make_valid(line.data ? line.data : "", (gssize)MIN(line.length, 120));

    return g_strdup_printf("malformed verdict: %s%s%s", cause->message, *start ? ": " : "", start);
}

/* A string of digits is accepted too, since a shell script tends to write `"$seq"`. */
static bool read_seq(struct span token, int64_t *seq, GError **error)
{
    struct span digits =
        token.data[0] == '"' ? (struct span){token.data + 1, token.length - 2} : token;
    size_t at = 0;

    for (*seq = 0; at < digits.length && at < 18 && g_ascii_isdigit(digits.data[at]); at++)
        *seq = *seq * 10 + (digits.data[at] - '0');
    return (at == digits.length && *seq > 0) ||
           error_set(error, INBOX_ERROR_DATA, "seq must be the number from the envelope");
}

static bool read_outcome(struct span token, enum verdict_outcome *outcome, GError **error)
{
    for (size_t i = 0; token.data[0] == '"' && i < G_N_ELEMENTS(outcomes); i++) {
        if (scan_string_is(token, outcomes[i])) {
            *outcome = (enum verdict_outcome)i;
            return true;
        }
    }
    return error_set(error, INBOX_ERROR_DATA, "outcome must be done, retry, dead or snooze");
}

static bool read_hold(struct span token, enum hold_scope *hold, GError **error)
{
    for (size_t i = HOLD_INBOX; token.data[0] == '"' && i < G_N_ELEMENTS(holds); i++) {
        if (scan_string_is(token, holds[i])) {
            *hold = (enum hold_scope)i;
            return true;
        }
    }
    return error_set(error, INBOX_ERROR_DATA, "hold must be inbox, tenant or worker");
}

static bool read_after(struct span token, GStringChunk *arena, int64_t *ms, GError **error)
{
    const char *text = scan_text(token, arena, error);

    if (text && duration_parse(text, ms, error))
        return true;
    g_prefix_error(error, text ? "after is " : "after ");
    return false;
}

/* Keep whatever a handler gives as its error, even an object or a string that does not decode. */
static const char *read_error(struct span token, GStringChunk *arena)
{
    g_autofree char *text = NULL;
    struct span decoded;

    if (token.data[0] != '"' || !scan_string(token, arena, &decoded))
        decoded = token;
    text = verdict_error_text(decoded);
    return g_string_chunk_insert(arena, text);
}

static enum verdict_outcome implied_outcome(const struct verdict *verdict)
{
    if (verdict->hold)
        return VERDICT_SNOOZE;
    if (verdict->error)
        return VERDICT_RETRY;
    return verdict->seq ? VERDICT_DONE : VERDICT_NONE;
}

/*
 * Decide the outcome once every member is read. Contradictory members are an error, since ignoring
 * one could hide a failure.
 */
static bool conclude(struct verdict *verdict, GError **error)
{
    if (verdict->outcome == VERDICT_NONE)
        verdict->outcome = implied_outcome(verdict);
    if (verdict->hold && verdict->outcome != VERDICT_RETRY && verdict->outcome != VERDICT_SNOOZE)
        return error_set(error, INBOX_ERROR_DATA, "hold needs the outcome retry or snooze");
    if (!verdict->send.data)
        return true;
    if (verdict->outcome != VERDICT_DONE && verdict->outcome != VERDICT_NONE)
        return error_set(error, INBOX_ERROR_DATA, "a send and a verdict must be on separate lines");
    verdict->outcome = VERDICT_SEND;
    return true;
}

bool verdict_parse(struct span line, GStringChunk *arena, struct verdict *verdict, GError **error)
{
    bool sound = true;
    struct scan scan;
    struct span name = {0};
    struct span value;

    *verdict = (struct verdict){.outcome = VERDICT_NONE, .after_ms = -1};
    if (!line.data)
        return error_set(error, INBOX_ERROR_DATA, "longer than the limit of 64 MiB");
    if (!scan_open(&scan, line, '{'))
        return error_set(error, INBOX_ERROR_DATA, "not a JSON object");
    while (sound && scan_next(&scan, &name, &value)) {
        if (value.data[0] == 'n')
            continue;
        if (scan_string_is(name, "seq"))
            sound = read_seq(value, &verdict->seq, error);
        else if (scan_string_is(name, "outcome"))
            sound = read_outcome(value, &verdict->outcome, error);
        else if (scan_string_is(name, "hold"))
            sound = read_hold(value, &verdict->hold, error);
        else if (scan_string_is(name, "after"))
            sound = read_after(value, arena, &verdict->after_ms, error);
        else if (scan_string_is(name, "error"))
            verdict->error = read_error(value, arena);
        else if (scan_string_is(name, "send"))
            verdict->send = value;
        else if (scan_string_is(name, "result"))
            verdict->result = value;
    }
    return sound && scan_finish(&scan, error) && conclude(verdict, error);
}

void verdict_append(GString *out, const struct verdict *verdict)
{
    g_autofree char *error = verdict->error ? g_utf8_make_valid(verdict->error, -1) : NULL;

    g_string_append(out, "{\"seq\":");
    text_append_integer(out, verdict->seq);
    g_string_append(out, ",\"outcome\":\"");
    g_string_append(out, outcomes[verdict->outcome]);
    g_string_append_c(out, '"');
    if (verdict->hold)
        g_string_append_printf(out, ",\"hold\":\"%s\"", holds[verdict->hold]);
    if (verdict->after_ms >= 0)
        g_string_append_printf(out, ",\"after\":\"%" G_GINT64_FORMAT "ms\"", verdict->after_ms);
    if (error)
        text_append_json(g_string_append(out, ",\"error\":"), span_of(error));
    if (verdict->result.data)
        span_append(g_string_append(out, ",\"result\":"), verdict->result);
    g_string_append(out, "}\n");
}
