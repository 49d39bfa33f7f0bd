#include "message/foreign.h"

#include "base/scan.h"
#include "base/text.h"
#include "message/identity.h"

#include <math.h>

#define MEMBER(name) offsetof(struct message, name)
#define MASSTRANSIT_URN "urn:message:"
#define TIMESPAN_MAX_DAYS 10675199
#define TICKS_PER_SECOND 1e7
#define RECORD_SEPARATOR '\x1e' /* RFC 7464, and jq --seq */

/* A foreign member that is one of ours under another name. A table ends with an empty entry. */
struct synonym {
    const char *name;
    size_t offset;
};

struct translation {
    struct message *message;
    GStringChunk *arena;
    GString *headers; /* members, each after a comma */
    GError *fault;    /* the first */
};

/* Where to report an error. Only the first is kept, so this is NULL once there is one. */
static GError **first_fault(struct translation *translation)
{
    return translation->fault ? NULL : &translation->fault;
}

static const char *read_text(struct translation *translation, const char *name, struct span value)
{
    GError **fault = first_fault(translation);
    const char *text = scan_text(value, translation->arena, fault);

    if (!text)
        g_prefix_error(fault, "%s ", name);
    return text && *text ? text : NULL;
}

static bool find_present(struct span object, const char *name, struct span *value)
{
    return scan_member(object, name, value) && !span_is(*value, "null");
}

static void keep_header(struct translation *translation, struct span name, struct span value)
{
    g_string_append_c(translation->headers, ',');
    span_append(translation->headers, name);
    g_string_append_c(translation->headers, ':');
    span_append(translation->headers, value);
}

/* Read a member as one of `synonyms`, or else keep it as a header. */
static void translate(struct translation *translation, const struct synonym *synonyms,
                      struct span name, struct span value)
{
    if (span_is(value, "null"))
        return;
    for (; synonyms->name; synonyms++) {
        if (scan_string_is(name, synonyms->name)) {
            *(const char **)((char *)translation->message + synonyms->offset) =
                read_text(translation, synonyms->name, value);
            return;
        }
    }
    keep_header(translation, name, value);
}

static void read_expiry(struct translation *translation, const char *name, struct span value)
{
    const char *text = span_is(value, "null") ? NULL : read_text(translation, name, value);
    GError **fault = first_fault(translation);

    if (text && !message_parse_expiry(translation->message, text, fault))
        g_prefix_error(fault, "%s is ", name);
}

static void set_json(struct translation *translation, struct span value)
{
    translation->message->payload_kind = PAYLOAD_JSON;
    translation->message->payload = message_keep_json(translation->arena, value);
}

struct span foreign_skip_marks(struct span text)
{
    const char *end = text.data + text.length;

    for (const char *at = text.data;;) {
        if (at < end && (scan_is_space(*at) || *at == RECORD_SEPARATOR))
            at++;
        else if ((size_t)(end - at) >= strlen(BYTE_ORDER_MARK) &&
                 memcmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            at += strlen(BYTE_ORDER_MARK);
        else
            return span_between(at, end);
    }
}

struct span foreign_json(struct span text)
{
    struct span value;

    return scan_value(foreign_skip_marks(text), &value, NULL) ? value : span_of("");
}

static bool run(void (*read)(struct translation *, struct span), const char *format,
                struct span text, struct translation translation, GError **error)
{
    g_autoptr(GString) headers = g_string_new(NULL);
    struct span object;

    *translation.message = (struct message){0};
    translation.headers = headers;
    if (scan_value(foreign_skip_marks(text), &object, &translation.fault) && object.data[0] == '{')
        read(&translation, object);
    else
        error_set(first_fault(&translation), INBOX_ERROR_DATA, "it is not a JSON object");
    if (headers->len) {
        headers->str[0] = '{';
        g_string_append_c(headers, '}');
        translation.message->headers =
            message_keep_json(translation.arena, span_of_string(headers)).data;
    }
    g_prefix_error(&translation.fault, "not a %s: ", format);
    return !translation.fault || error_pass(error, &translation.fault);
}

static const char *require_text(struct translation *translation, struct span object,
                                const char *name)
{
    struct span value;
    const char *text =
        find_present(object, name, &value) ? read_text(translation, name, value) : NULL;

    if (!text)
        error_set(first_fault(translation), INBOX_ERROR_DATA, "it has no %s", name);
    return text;
}

static void read_event_identity(struct translation *translation, struct span event)
{
    const char *version = require_text(translation, event, "specversion");
    const char *source = require_text(translation, event, "source");
    const char *id = require_text(translation, event, "id");

    require_text(translation, event, "type");
    if (version && !g_str_equal(version, "1.0"))
        error_set(first_fault(translation), INBOX_ERROR_DATA, "its specversion is not 1.0");
    if (source && id)
        translation->message->id =
            identity_join((const char *[]){source, id, NULL}, translation->arena);
}

static void read_event_data(struct translation *translation, struct span event)
{
    struct message *message = translation->message;
    struct span data = span_of("null");
    struct span base64;

    if (find_present(event, "data_base64", &base64)) {
        if (find_present(event, "data", &data))
            error_set(first_fault(translation), INBOX_ERROR_DATA, "it has data and data_base64");
        else if (base64.data[0] == '"' &&
                 scan_string(base64, translation->arena, &message->payload) &&
                 text_decode_base64(&message->payload))
            message->payload_kind = PAYLOAD_BYTES;
        else
            error_set(first_fault(translation), INBOX_ERROR_DATA, "data_base64 is not base64");
    } else if (!find_present(event, "data", &data)) {
        set_json(translation, span_of("null"));
    } else if (data.data[0] == '"' && !foreign_may_be_json(message->content_type) &&
               scan_string(data, translation->arena, &message->payload)) {
        message->payload_kind = PAYLOAD_TEXT;
    } else {
        set_json(translation, data);
    }
}

static void read_cloudevent(struct translation *translation, struct span event)
{
    static const struct synonym synonyms[] = {
        {"type", MEMBER(type)},
        {"datacontenttype", MEMBER(content_type)},
        {"partitionkey", MEMBER(key)},
        {"correlationid", MEMBER(correlation_id)},
        {"causationid", MEMBER(causation_id)},
        {"traceparent", MEMBER(traceparent)},
        {"tracestate", MEMBER(tracestate)},
        {0},
    };
    struct scan scan;
    struct span name;
    struct span value;

    read_event_identity(translation, event);
    for (scan_open(&scan, event, '{'); scan_next(&scan, &name, &value);) {
        if (scan_string_is(name, FOREIGN_EVENT_EXPIRY))
            read_expiry(translation, FOREIGN_EVENT_EXPIRY, value);
        else if (!scan_string_is(name, "data") && !scan_string_is(name, "data_base64"))
            translate(translation, synonyms, name, value);
    }
    read_event_data(translation, event);
}

bool foreign_parse_cloudevent(struct span text, GStringChunk *arena, struct message *message,
                              GError **error)
{
    struct translation translation = {.message = message, .arena = arena};

    return run(read_cloudevent, "CloudEvent", text, translation, error);
}

const char *foreign_masstransit_type(const char *urn)
{
    bool has_prefix = g_str_has_prefix(urn, MASSTRANSIT_URN) && urn[strlen(MASSTRANSIT_URN)];

    return has_prefix ? urn + strlen(MASSTRANSIT_URN) : urn;
}

/* messageType lists every contract that the message fulfils. The first is its own type. */
static void read_masstransit_type(struct translation *translation, struct span types)
{
    struct scan scan;
    struct span first = types;
    const char *type;

    if (scan_open(&scan, types, '[') && !scan_next(&scan, NULL, &first))
        return;
    type = read_text(translation, "messageType", first);
    translation->message->type = type ? foreign_masstransit_type(type) : NULL;
}

static void read_masstransit_headers(struct translation *translation, struct span headers)
{
    static const struct synonym synonyms[] = {{"MT-Activity-Id", MEMBER(traceparent)}, {0}};
    struct scan scan;
    struct span name;
    struct span value;

    for (scan_open(&scan, headers, '{'); scan_next(&scan, &name, &value);)
        translate(translation, synonyms, name, value);
}

static void read_masstransit(struct translation *translation, struct span envelope)
{
    static const struct synonym synonyms[] = {
        {"messageId", MEMBER(id)},
        {"correlationId", MEMBER(correlation_id)},
        {"initiatorId", MEMBER(causation_id)},
        {0},
    };
    struct scan scan;
    struct span name;
    struct span value;

    for (scan_open(&scan, envelope, '{'); scan_next(&scan, &name, &value);) {
        if (scan_string_is(name, "message"))
            set_json(translation, value);
        else if (scan_string_is(name, "expirationTime"))
            read_expiry(translation, "expirationTime", value);
        else if (scan_string_is(name, "headers") && value.data[0] == '{')
            read_masstransit_headers(translation, value);
        else
            translate(translation, synonyms, name, value);
    }
    if (find_present(envelope, "messageType", &value))
        read_masstransit_type(translation, value);
    if (translation->message->payload_kind == PAYLOAD_NONE)
        error_set(first_fault(translation), INBOX_ERROR_DATA, "it has no message");
}

bool foreign_parse_masstransit(struct span text, GStringChunk *arena, struct message *message,
                               GError **error)
{
    struct translation translation = {.message = message, .arena = arena};

    return run(read_masstransit, "MassTransit envelope", text, translation, error);
}

/* Whether a content type, without its parameters and any quotes around it, ends in `ending`. */
static bool media_type_ends(const char *content_type, const char *ending)
{
    const char *type = content_type ? content_type + strspn(content_type, " \t\"") : "";
    size_t length = strcspn(type, "; \t\r\n\"");
    size_t wanted = strlen(ending);

    return length >= wanted && g_ascii_strncasecmp(type + length - wanted, ending, wanted) == 0;
}

foreign_parser *foreign_parser_for(const char *content_type)
{
    if (media_type_ends(content_type, FOREIGN_EVENT_TYPE))
        return foreign_parse_cloudevent;
    if (media_type_ends(content_type, "application/vnd.masstransit+json"))
        return foreign_parse_masstransit;
    return NULL;
}

bool foreign_is_batch(const char *content_type)
{
    return media_type_ends(content_type, "application/cloudevents-batch+json");
}

bool foreign_may_be_json(const char *content_type)
{
    return !content_type || media_type_ends(content_type, "/json") ||
           media_type_ends(content_type, "+json");
}

/* The number in a group of the match, or 0 if the group took no part in it. */
static double number_in(const GMatchInfo *match, const char *group)
{
    g_autofree char *text = g_match_info_fetch_named(match, group);

    return text ? g_ascii_strtod(text, NULL) : 0;
}

bool foreign_parse_timespan(const char *text, int64_t *ms)
{
    static const char pattern[] =
        "^\\s*-?(?:(?<whole>[0-9]+)|(?:(?<days>[0-9]+)(?:\\.|:(?=.*:.*:)))?"
        "(?<hours>[01]?[0-9]|2[0-3]):(?<minutes>[0-5]?[0-9])"
        "(?::(?<seconds>[0-5]?[0-9](?:\\.[0-9]{1,7})?))?)\\s*$";
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    double whole;
    double seconds;

    if (!g_regex_match(regex, text, 0, &match))
        return false;
    whole = number_in(match, "whole");
    seconds = (whole > TIMESPAN_MAX_DAYS ? whole / TICKS_PER_SECOND : whole * 86400) +
              number_in(match, "days") * 86400 + number_in(match, "hours") * 3600 +
              number_in(match, "minutes") * 60 + number_in(match, "seconds");
    if (seconds * 1000 > (double)DURATION_MAX_MS)
        return false;
    *ms = llround(strchr(text, '-') ? seconds * -1000 : seconds * 1000);
    return true;
}
