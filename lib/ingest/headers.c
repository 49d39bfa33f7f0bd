#include "ingest/headers.h"

#include "base/scan.h"
#include "base/text.h"
#include "transport/header.h"

#define MEMBER(member) .offset = offsetof(struct message, member)

/* Headers that become members, in addition to header_members. See inbox-transports(7). */
static const struct message_field alias_members[] = {
    {"message-id", MEMBER(id)},
    {"message_id", MEMBER(id)},
    {HEADER_IDEMPOTENCY_KEY, MEMBER(id)},
    {HEADER_VERSION, MEMBER(version)},
    {HEADER_OLD_CONTENT_TYPE, MEMBER(content_type)},
    {HEADER_TRACE_CONTEXT, MEMBER(traceparent)},
    {0},
};

static const struct message_field event_members[] = {
    {"type", MEMBER(type)},
    {"datacontenttype", MEMBER(content_type)},
    {"partitionkey", MEMBER(key)},
    {"correlationid", MEMBER(correlation_id)},
    {"causationid", MEMBER(causation_id)},
    {0},
};

static const struct message_field masstransit_members[] = {
    {"messageId", MEMBER(id)},
    {"correlationId", MEMBER(correlation_id)},
    {"initiatorId", MEMBER(causation_id)},
    {"MT-Activity-Id", MEMBER(traceparent)},
    {0},
};

static void append_members(GString *out, const char *object, const char *without)
{
    struct scan scan;
    struct span name;
    struct span value;

    if (!object || !scan_open(&scan, span_of(object), '{'))
        return;
    while (scan_next(&scan, &name, &value)) {
        if (without && scan_string_is(name, without))
            continue;
        g_string_append_c(out, out->len ? ',' : '{');
        span_append(out, span_between(name.data, value.data + value.length));
    }
}

const char *headers_join(const char *first, const char *second, const char *without,
                         GStringChunk *arena)
{
    g_autoptr(GString) joined = g_string_new(NULL);

    append_members(joined, first, without);
    append_members(joined, second, without);
    if (joined->len == 0)
        return NULL;
    g_string_append_c(joined, '}');
    return span_keep(arena, span_of_string(joined)).data;
}

static bool spells_in_any_case(struct span token, const char *folded_name, GStringChunk *arena)
{
    const char *text = scan_text(token, arena, NULL);
    g_autofree char *folded = text ? g_utf8_casefold(text, -1) : NULL;

    return g_strcmp0(folded, folded_name) == 0;
}

static bool find_header(const char *headers, const char *name, GStringChunk *arena,
                        struct span *value)
{
    g_autofree char *folded_name = NULL;
    struct scan scan;
    struct span token;
    struct span each;
    bool found = false;

    if (!headers)
        return false;
    if (scan_member(span_of(headers), name, value))
        return true;
    folded_name = g_utf8_casefold(name, -1);
    for (scan_open(&scan, span_of(headers), '{'); scan_next(&scan, &token, &each);) {
        if (spells_in_any_case(token, folded_name, arena)) {
            *value = each;
            found = true;
        }
    }
    return found;
}

bool headers_have(const struct message *message, const char *name)
{
    struct span value;

    return message->headers && scan_member(span_of(message->headers), name, &value);
}

bool headers_have_any_case(const char *headers, const char *name, GStringChunk *arena)
{
    struct span value;

    return find_header(headers, name, arena, &value);
}

static const struct message_field *find_field(const struct message_field *fields, const char *name)
{
    while (fields->name && g_ascii_strcasecmp(fields->name, name) != 0)
        fields++;
    return fields->name ? fields : NULL;
}

/* When a transport unwraps a CloudEvent, its attributes lose their prefix, such as "ce-". */
static const char *without_prefix(const struct message *message, const char *name)
{
    const char *attribute = header_attribute(name);

    return attribute && headers_have(message, "specversion") ? attribute : name;
}

const char **headers_member(const struct message *message, const char *name)
{
    const struct message_field *field;

    name = without_prefix(message, name);
    field = find_field(header_members, name);
    if (!field)
        field = find_field(alias_members, name);
    if (!field && headers_have(message, "specversion"))
        field = find_field(event_members, name);
    if (!field && headers_have(message, "messageType"))
        field = find_field(masstransit_members, name);
    return field ? message_field(message, field) : NULL;
}

bool headers_find(const struct message *message, const char *name, GStringChunk *arena,
                  struct span *value)
{
    g_autoptr(GString) json = NULL;
    const char **member;

    if (find_header(message->headers, name, arena, value) ||
        (header_attribute(name) &&
         find_header(message->headers, without_prefix(message, name), arena, value)))
        return true;
    member = headers_member(message, name);
    if (!member || !*member)
        return false;
    json = g_string_new(NULL);
    if (member == &message->version)
        g_string_append(json, *member);
    else
        text_append_json(json, span_of(*member));
    *value = span_keep(arena, span_of_string(json));
    return true;
}
