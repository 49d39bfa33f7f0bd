#include "process/trace/trace.h"

#include "base/text.h"
#include "message/envelope.h"
#include "process/trace/export.h"
#include "process/trace/sampler.h"

/* A traceparent is "00-TRACE-SPAN-FLAGS", in hexadecimal. */
enum {
    TRACE_AT = 3,
    TRACE_DIGITS = 32,
    SPAN_AT = 36,
    SPAN_DIGITS = 16,
    FLAGS_AT = 53,
    LENGTH = 55
};

#define KIND_CONSUMER 5
#define STATUS_ERROR 2

struct tracer {
    const struct process_options *options;
    struct exporter *exporter;
    struct sampler sampler;
};

struct trace {
    char parent[LENGTH + 1];
    GString *json; /* the span so far; NULL if it is not sampled */
    size_t items;
    const char *failure; /* error.type, not the error's text, which may quote a payload or secret */
};

bool tracer_open(struct tracer **tracer, const struct process_options *options, GError **error)
{
    struct exporter *exporter;

    *tracer = NULL;
    if (!exporter_open(&exporter, options->spans, error))
        return false;
    if (exporter) {
        *tracer = g_new(struct tracer, 1);
        **tracer = (struct tracer){options, exporter, sampler_from_environment()};
    }
    return true;
}

void tracer_close(struct tracer *tracer)
{
    if (tracer)
        exporter_close(tracer->exporter);
    g_free(tracer);
}

int64_t tracer_step(struct tracer *tracer, int64_t now_ms)
{
    return tracer ? exporter_step(tracer->exporter, now_ms) : 0;
}

static bool is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits;
}

static bool is_id(const char *text, size_t digits)
{
    return text[-1] == '-' && is_hex(text, digits) && strspn(text, "0") < digits;
}

/* The message's traceparent if it is valid by W3C Trace Context, else NULL. */
static const char *context_of(const struct item *item)
{
    const char *text = item_message(item)->traceparent;
    bool valid = text && strlen(text) >= LENGTH && is_hex(text, 2) &&
                 !g_str_has_prefix(text, "ff") && is_id(text + TRACE_AT, TRACE_DIGITS) &&
                 is_id(text + SPAN_AT, SPAN_DIGITS) && text[FLAGS_AT - 1] == '-' &&
                 is_hex(text + FLAGS_AT, 2) &&
                 (!text[LENGTH] || (text[LENGTH] == '-' && !g_str_has_prefix(text, "00")));

    return valid ? text : NULL;
}

static void append_ids(GString *json, const char *context)
{
    g_string_append_printf(json, "{\"traceId\":\"%.*s\",\"spanId\":\"%.*s\"", TRACE_DIGITS,
                           context + TRACE_AT, SPAN_DIGITS, context + SPAN_AT);
}

static void append_link(GString *json, const struct item *item)
{
    const struct message *message = item_message(item);

    if (json->str[json->len - 1] != '[')
        g_string_append_c(json, ',');
    append_ids(json, message->traceparent);
    if (message->tracestate) {
        g_string_append(json, ",\"traceState\":");
        text_append_json(json, span_of(message->tracestate));
    }
    g_string_append(json, ",\"attributes\":[");
    export_append_attribute(json, "messaging.message.id", message->id);
    g_string_append(json, "]}");
}

/* This leaves the array of attributes open. */
static void append_attributes(GString *json, const struct process_options *options,
                              const struct message *first, size_t count)
{
    g_string_append(json, ",\"attributes\":[");
    export_append_attribute(json, "messaging.system", "inbox");
    export_append_attribute(json, "messaging.operation.name", "process");
    export_append_attribute(json, "messaging.operation.type", "process");
    export_append_attribute(json, "messaging.destination.name", options->inbox);
    if (options->batch.size) {
        g_string_append_printf(json,
                               ",{\"key\":\"messaging.batch.message_count\","
                               "\"value\":{\"intValue\":\"%zu\"}}",
                               count);
    } else {
        export_append_attribute(json, "messaging.message.id", first->id);
        export_append_attribute(json, "messaging.message.conversation_id", first->correlation_id);
    }
}

static GString *describe(const struct tracer *tracer, const struct trace *trace,
                         const char *context, struct item *const *items, size_t count)
{
    g_autofree char *name = g_strconcat("process ", tracer->options->inbox, NULL);
    GString *json = g_string_sized_new(1024);

    append_ids(json, trace->parent);
    if (context)
        g_string_append_printf(json, ",\"parentSpanId\":\"%.*s\"", SPAN_DIGITS, context + SPAN_AT);
    g_string_append(json, ",\"name\":");
    text_append_json(json, span_of(name));
    g_string_append_printf(
        json, ",\"kind\":%d,\"startTimeUnixNano\":\"%" G_GINT64_FORMAT "000\",\"links\":[",
        KIND_CONSUMER, g_get_real_time());
    for (size_t i = 0; i < count; i++) {
        if (context_of(items[i]))
            append_link(json, items[i]);
    }
    g_string_append_c(json, ']');
    append_attributes(json, tracer->options, item_message(items[0]), count);
    return json;
}

static void draw_id(char *digits, size_t count)
{
    for (size_t i = 0; i < count; i += 8)
        g_snprintf(digits + i, 9, "%08x", g_random_int() | (i == 0));
}

static bool is_sampled(const struct sampler *sampler, const char *context, const char *trace_id)
{
    if (context && sampler->follows_parent)
        return g_ascii_xdigit_value(context[FLAGS_AT + 1]) & 1;
    return sampler_takes(sampler, context ? context + TRACE_AT : trace_id);
}

static void begin(struct tracer *tracer, struct item *const *items, size_t count)
{
    char trace_id[TRACE_DIGITS + 1];
    char span_id[SPAN_DIGITS + 1];
    const char *context;
    struct trace *trace;
    bool sampled;

    /*
     * A message's span is a child of its context. A batch has many contexts, so it begins a trace.
     */
    context = tracer->options->batch.size ? NULL : context_of(items[0]);
    draw_id(trace_id, TRACE_DIGITS);
    draw_id(span_id, SPAN_DIGITS);
    sampled = is_sampled(&tracer->sampler, context, trace_id);
    trace = g_new0(struct trace, 1);
    g_snprintf(trace->parent, sizeof trace->parent, "00-%.*s-%s-0%d", TRACE_DIGITS,
               context ? context + TRACE_AT : trace_id, span_id, sampled);
    trace->json = sampled ? describe(tracer, trace, context, items, count) : NULL;
    trace->items = count;
    for (size_t i = 0; i < count; i++)
        items[i]->trace = trace;
}

void trace_begin(struct tracer *tracer, struct item *const *items, size_t count)
{
    g_autofree struct item **fresh = tracer ? g_new(struct item *, count) : NULL;
    size_t found = 0;

    for (size_t i = 0; fresh && i < count; i++) {
        if (!items[i]->trace)
            fresh[found++] = items[i];
    }
    if (found)
        begin(tracer, fresh, found);
}

void trace_discard(struct item *item)
{
    struct trace *trace = g_steal_pointer(&item->trace);

    if (trace && trace->json)
        g_string_free(trace->json, true);
    g_free(trace);
}

void trace_note_unrecorded(const struct item *item)
{
    if (item->trace)
        item->trace->failure = "unrecorded";
}

static void export(struct tracer *tracer, const struct trace *trace)
{
    GString *json = trace->json;

    export_append_attribute(json, "error.type", trace->failure);
    g_string_append_printf(json, "],\"endTimeUnixNano\":\"%" G_GINT64_FORMAT "000\"",
                           g_get_real_time());
    if (trace->failure)
        g_string_append_printf(json, ",\"status\":{\"code\":%d,\"message\":\"%s\"}", STATUS_ERROR,
                               trace->failure);
    g_string_append_c(json, '}');
    exporter_add(tracer->exporter, span_of_string(json));
    g_string_free(json, true);
}

void trace_end(struct tracer *tracer, struct item *item)
{
    struct trace *trace = g_steal_pointer(&item->trace);
    const struct outcome *outcome = &item->outcome;

    if (!trace)
        return;
    if (!trace->failure && (outcome->step == OUTCOME_DEAD || outcome->step == OUTCOME_RETRY))
        trace->failure = outcome->step == OUTCOME_DEAD ? "dead" : "retry";
    if (--trace->items > 0)
        return;
    if (trace->json)
        export(tracer, trace);
    g_free(trace);
}

const char *trace_parent(const struct item *item)
{
    return item->trace ? item->trace->parent : item_message(item)->traceparent;
}

void trace_append_envelope(GString *out, const struct item *item)
{
    struct message message = *item_message(item);

    message.traceparent = trace_parent(item);
    envelope_append(out, &message);
}
