#include "transport/http/reply.h"

#include "base/scan.h"
#include "transport/delivery.h"

#define STATUS_TOO_MANY_REQUESTS 429
#define STATUS_UNAVAILABLE 503
#define QUOTED_BYTES 1000

int64_t reply_wait_ms(const char *retry_after, int64_t now_s)
{
    g_autofree char *text = g_strstrip(g_strdup(retry_after ? retry_after : ""));
    double seconds;

    if (g_ascii_isdigit(*text) && !text[strspn(text, G_CSET_DIGITS ".")]) {
        seconds = g_ascii_strtod(text, NULL);
    } else {
        time_t then_s = curl_getdate(text, NULL);

        if (then_s < 0)
            return -1;
        seconds = (double)(then_s - now_s);
    }
    /* A busy answer is not a failure, so with no wait the message would be resent at full speed. */
    return (int64_t)CLAMP(seconds * 1000, 1000, REPLY_LONGEST_WAIT_MS);
}

/* An application may quote the request in its answer. */
static void hide_secrets(char *text, size_t length, const GPtrArray *secrets)
{
    for (guint i = 0; i < secrets->len; i++) {
        size_t size = strlen(secrets->pdata[i]);

        for (char *at = text;
             (at = memmem(at, (size_t)(text + length - at), secrets->pdata[i], size)); at += size)
            memset(at, '*', size);
    }
}

static const char *describe(const struct reply *reply, const struct destination *destination,
                            GStringChunk *arena)
{
    struct span body = span_keep(arena, reply->body);
    g_autofree char *start = NULL;
    g_autofree char *text = NULL;

    hide_secrets((char *)body.data, body.length, destination->secrets);
    body = scan_trim(body);
    start = verdict_error_text((struct span){body.data, MIN(body.length, QUOTED_BYTES)});
    text = g_strdup_printf("HTTP %ld%s%s", reply->status, *start ? ": " : "", start);
    return g_string_chunk_insert(arena, text);
}

static struct span result_of(const struct reply *reply, GStringChunk *arena)
{
    struct message answer = {.content_type = reply->content_type};

    delivery_set_body(&answer, reply->body, arena);
    return answer.payload_kind == PAYLOAD_JSON ? answer.payload : (struct span){0};
}

struct verdict reply_judge(const struct reply *reply, const struct destination *destination,
                           int64_t now_s, GStringChunk *arena)
{
    struct verdict verdict = {.outcome = VERDICT_RETRY, .after_ms = -1};
    long status = reply->status;

    /* The status of a refusal counts, even if the rest of the exchange broke off. */
    if (status < 300 && reply->failure) {
        verdict.error = reply->failure;
        return verdict;
    }
    if (status >= 200 && status < 300) {
        verdict.outcome = VERDICT_DONE;
        if (destination->keeps_result && reply->body.length <= VERDICT_MAX_RESULT)
            verdict.result = result_of(reply, arena);
        return verdict;
    }
    verdict.error = describe(reply, destination, arena);
    if (status >= 0 && status < HTTP_STATUSES && destination->is_dead[status]) {
        verdict.outcome = VERDICT_DEAD;
    } else if (status == STATUS_TOO_MANY_REQUESTS ||
               (status == STATUS_UNAVAILABLE && reply->retry_after)) {
        verdict.outcome = VERDICT_SNOOZE;
        verdict.hold = destination->hold;
        verdict.after_ms = reply_wait_ms(reply->retry_after, now_s);
    }
    return verdict;
}
