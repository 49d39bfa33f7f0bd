#include "message/envelope.h"

#include "base/scan.h"
#include "base/text.h"

struct parser {
    struct message *message;
    GStringChunk *arena;
    GString *strays; /* unknown members, each after a comma */
    GPtrArray *unknown;
    uint64_t seen; /* a bit for each known member */
};

typedef bool member_reader(struct parser *parser, struct span value, GError **error);

static bool set_payload(struct parser *parser, enum payload_kind kind, struct span payload,
                        GError **error)
{
    if (parser->message->payload_kind != PAYLOAD_NONE)
        return error_set(error, INBOX_ERROR_DATA, "is a second payload, and only one is allowed");
    parser->message->payload_kind = kind;
    parser->message->payload = payload;
    return true;
}

static bool read_payload(struct parser *parser, struct span value, GError **error)
{
    return set_payload(parser, PAYLOAD_JSON, message_keep_json(parser->arena, value), error);
}

static bool read_string(struct parser *parser, struct span value, struct span *text, GError **error)
{
    if (value.data[0] != '"')
        return error_set(error, INBOX_ERROR_DATA, "must be a string");
    return scan_string(value, parser->arena, text) ||
           error_set(error, INBOX_ERROR_DATA, "holds half of a surrogate pair");
}

static bool read_payload_text(struct parser *parser, struct span value, GError **error)
{
    struct span text = {0};

    return read_string(parser, value, &text, error) &&
           set_payload(parser, PAYLOAD_TEXT, text, error);
}

static bool read_payload_base64(struct parser *parser, struct span value, GError **error)
{
    struct span bytes = {"", 0};

    if (!read_string(parser, value, &bytes, error))
        return false;
    if (!text_decode_base64(&bytes))
        return error_set(error, INBOX_ERROR_DATA, "is not padded base64 in the standard alphabet");
    return set_payload(parser, PAYLOAD_BYTES, bytes, error);
}

static bool read_version(struct parser *parser, struct span value, GError **error)
{
    const char *text = scan_text(value, parser->arena, error);

    if (text && *text)
        parser->message->version = span_keep(parser->arena, value).data;
    return text;
}

static bool read_headers(struct parser *parser, struct span value, GError **error)
{
    if (value.data[0] != '{')
        return error_set(error, INBOX_ERROR_DATA, "must be an object");
    parser->message->headers = message_keep_json(parser->arena, value).data;
    return true;
}

/*
 * Read text that the message keeps only in parsed form, such as a time. message_check() never sees
 * the text, so its length is checked here. NULL after an error.
 */
static const char *read_text(struct parser *parser, struct span value, GError **error)
{
    const char *text = scan_text(value, parser->arena, error);

    if (!text || strlen(text) <= LIMIT_OTHER_TEXT)
        return text;
    error_set(error, INBOX_ERROR_DATA, "is longer than the limit of %d bytes", LIMIT_OTHER_TEXT);
    return NULL;
}

static bool read_priority(struct parser *parser, struct span value, GError **error)
{
    const char *text = read_text(parser, value, NULL);
    const char *point = text ? strchr(text, '.') : NULL;
    g_autofree char *whole = NULL;
    int64_t priority;

    /* Spreadsheets and data frames write 2 as 2.0. */
    if (point && point[1] && point[1 + strspn(point + 1, "0")] == '\0') {
        whole = g_strndup(text, (size_t)(point - text));
        text = whole;
    }
    if (!text || !g_ascii_string_to_signed(text, 10, G_MININT32, G_MAXINT32, &priority, NULL))
        return error_set(error, INBOX_ERROR_DATA, "must be a whole number that fits in 32 bits");
    parser->message->priority = (int32_t)priority;
    parser->message->has_priority = true;
    return true;
}

typedef bool time_setter(struct message *message, const char *text, GError **error);

/*
 * Read one of two alternative members, such as visible_at and delay. Fail if the other `is_given`.
 */
static bool read_time(struct parser *parser, struct span value, time_setter *set, bool is_given,
                      const char *pair, GError **error)
{
    const char *text = read_text(parser, value, error);

    if (!text)
        return false;
    if (!*text)
        return true;
    if (is_given)
        return error_set(error, INBOX_ERROR_DATA, "is ambiguous: give %s", pair);
    if (set(parser->message, text, error))
        return true;
    g_prefix_error(error, "is ");
    return false;
}

static bool set_delay(struct message *message, const char *text, GError **error)
{
    message->has_delay = duration_parse(text, &message->delay_ms, error);
    return message->has_delay;
}

static bool set_ttl(struct message *message, const char *text, GError **error)
{
    message->has_ttl = duration_parse(text, &message->ttl_ms, error);
    return message->has_ttl;
}

static bool read_visible_at(struct parser *parser, struct span value, GError **error)
{
    return read_time(parser, value, message_parse_visibility, parser->message->has_delay,
                     "visible_at or delay", error);
}

static bool read_delay(struct parser *parser, struct span value, GError **error)
{
    return read_time(parser, value, set_delay, parser->message->visible_at_us != 0,
                     "visible_at or delay", error);
}

static bool read_expires_at(struct parser *parser, struct span value, GError **error)
{
    return read_time(parser, value, message_parse_expiry, parser->message->has_ttl,
                     "expires_at or ttl", error);
}

static bool read_ttl(struct parser *parser, struct span value, GError **error)
{
    return read_time(parser, value, set_ttl, parser->message->expires_at_us != 0,
                     "expires_at or ttl", error);
}

static bool read_supersede(struct parser *parser, struct span value, GError **error)
{
    parser->message->supersede = span_is(value, "true");
    parser->message->has_supersede = parser->message->supersede || span_is(value, "false");
    return parser->message->has_supersede ||
           error_set(error, INBOX_ERROR_DATA, "must be true or false");
}

static bool read_on_conflict(struct parser *parser, struct span value, GError **error)
{
    const char *text = scan_text(value, parser->arena, error);

    if (!text)
        return false;
    parser->message->drops_conflict = g_str_equal(text, "drop");
    return parser->message->drops_conflict || g_str_equal(text, "keep") || !*text ||
           error_set(error, INBOX_ERROR_DATA, "must be keep or drop");
}

static bool read_inbox(struct parser *parser, struct span value, G_GNUC_UNUSED GError **error)
{
    const char *text = scan_text(value, parser->arena, NULL);

    /* An unreadable name becomes "", which no inbox has, so that a send to it is refused. */
    parser->message->inbox = text ? text : "";
    return true;
}

static bool read_seq(struct parser *parser, struct span value, G_GNUC_UNUSED GError **error)
{
    const char *text = scan_text(value, parser->arena, NULL);

    if (text)
        g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, &parser->message->seq, NULL);
    return true;
}

static bool read_attempt(struct parser *parser, struct span value, G_GNUC_UNUSED GError **error)
{
    const char *text = scan_text(value, parser->arena, NULL);
    int64_t attempt = 0;

    if (text)
        g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &attempt, NULL);
    parser->message->attempt = (int32_t)attempt;
    return true;
}

static bool read_accepted_at(struct parser *parser, struct span value, G_GNUC_UNUSED GError **error)
{
    const char *text = scan_text(value, parser->arena, NULL);

    if (text)
        time_parse(text, &parser->message->accepted_at_us, NULL);
    return true;
}

/* The members that message_fields does not cover. Those with no reader are skipped. */
static const struct member {
    const char *name;
    member_reader *read;
} members[] = {
    {"payload", read_payload},
    {"payload_text", read_payload_text},
    {"payload_base64", read_payload_base64},
    {"version", read_version},
    {"headers", read_headers},
    {"priority", read_priority},
    {"visible_at", read_visible_at},
    {"delay", read_delay},
    {"expires_at", read_expires_at},
    {"ttl", read_ttl},
    {"supersede", read_supersede},
    {"on_conflict", read_on_conflict},
    {"inbox", read_inbox},
    {"seq", read_seq},
    {"accepted_at", read_accepted_at},
    {"attempt", read_attempt},
    {"state", NULL},
    {"reason", NULL},
    {"dead_at", NULL},
    {"done_at", NULL},
    {"errors", NULL},
    {"result", NULL},
    {"original_payload", NULL},
    {"original_payload_text", NULL},
    {"original_payload_base64", NULL},
};

static bool is_first(struct parser *parser, size_t bit, GError **error)
{
    if (parser->seen & (uint64_t)1 << bit)
        return error_set(error, INBOX_ERROR_DATA, "is given twice");
    parser->seen |= (uint64_t)1 << bit;
    return true;
}

static bool read_field(struct parser *parser, const struct message_field *field, struct span value,
                       GError **error)
{
    const char *text;

    if (!is_first(parser, G_N_ELEMENTS(members) + (size_t)(field - message_fields), error))
        return false;
    text = scan_text(value, parser->arena, error);
    *message_field(parser->message, field) = text && *text ? text : NULL;
    return text;
}

static void add_stray(struct parser *parser, struct span name, struct span value)
{
    if (!parser->strays)
        parser->strays = g_string_new(NULL);
    g_string_append_c(parser->strays, ',');
    span_append(parser->strays, name);
    g_string_append_c(parser->strays, ':');
    span_append(parser->strays, value);
    if (parser->unknown)
        g_ptr_array_add(parser->unknown, (char *)span_keep(parser->arena, name).data);
}

static bool read_member(struct parser *parser, struct span token, struct span value, GError **error)
{
    struct span name = {token.data + 1, token.length - 2};

    if (memchr(name.data, '\\', name.length))
        scan_string(token, parser->arena, &name);
    if (value.data[0] == 'n' && !span_is(name, "payload"))
        return true;
    for (const struct message_field *field = message_fields; field->name; field++) {
        if (name.data[0] == field->name[0] && span_is(name, field->name))
            return read_field(parser, field, value, error);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        if (span_is(name, members[i].name))
            return is_first(parser, i, error) &&
                   (!members[i].read || members[i].read(parser, value, error));
    }
    add_stray(parser, token, value);
    return true;
}

static void merge_strays(struct parser *parser)
{
    const char *given = parser->message->headers ? parser->message->headers : "{}";
    struct span inside = scan_trim((struct span){given + 1, strlen(given) - 2});
    g_autoptr(GString) headers = g_string_new("{");

    span_append(headers, inside);
    g_string_append(headers, parser->strays->str + (inside.length == 0));
    g_string_append_c(headers, '}');
    parser->message->headers = message_keep_json(parser->arena, span_of_string(headers)).data;
    g_string_free(parser->strays, true);
}

bool envelope_parse(struct span text, GStringChunk *arena, struct message *message,
                    GPtrArray *unknown, GError **error)
{
    struct parser parser = {.message = message, .arena = arena, .unknown = unknown};
    g_autoptr(GError) fault = NULL;
    struct scan scan;
    struct span name = {0};
    struct span value;

    *message = (struct message){0};
    if (!scan_open(&scan, text, '{'))
        return scan_value(text, &value, error) &&
               error_set(error, INBOX_ERROR_DATA, "not an envelope, which is a JSON object");
    while (scan_next(&scan, &name, &value)) {
        GError **first_fault = fault ? NULL : &fault;

        if (!read_member(&parser, name, value, first_fault))
            g_prefix_error(first_fault, "%.*s ", (int)name.length - 2, name.data + 1);
    }
    if (parser.strays)
        merge_strays(&parser);
    if (!scan_finish(&scan, error))
        return false;
    return !fault || error_pass(error, &fault);
}
