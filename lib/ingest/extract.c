#include "ingest/extract.h"

#include "base/log.h"
#include "base/scan.h"
#include "base/text.h"
#include "ingest/fault.h"
#include "ingest/headers.h"
#include "message/foreign.h"
#include "message/identity.h"
#include "message/path.h"

#define HEADER_PREFIX "header:"

/* One option. It has a path or a header, or neither if it was not given. */
struct from_option {
    const char *member;
    const char *text; /* as it was written */
    char **path;
    char *header;
    bool was_found;
};

struct extractor {
    const struct settings *settings;
    struct from_option *id_parts;
    guint id_part_count;
    struct from_option type;
    struct from_option tenant;
    struct from_option key;
    struct from_option payload;
    bool has_paths;
};

/* What the options look into. */
struct extract_input {
    struct span json;       /* empty if the payload is not JSON */
    struct message arrived; /* before any option changed a member */
    GStringChunk *arena;
    bool is_line;
};

/*
 * Parse a header's name, or return NULL if it is invalid. A name that could be taken for a list or
 * an expression needs quotes.
 */
static char *parse_header_name(const char *text)
{
    g_autofree char *dotted = g_strconcat(".", text, NULL);
    g_auto(GStrv) steps = *text == '"' ? path_parse(dotted, NULL) : NULL;

    if (steps)
        return steps[1] ? NULL : g_strdup(steps[0]);
    if (!text_is_name(text, MESSAGE_MAX_HEADERS) || strpbrk(text, " \t\r\n,|\""))
        return NULL;
    return g_strdup(text);
}

static bool parse_header(struct from_option *option, const struct settings *settings,
                         GError **error)
{
    if (settings_reads_bare_payloads(settings) && !settings->headers)
        return error_set(error, INBOX_ERROR_USAGE, "a file that is read with %s has no headers",
                         settings->format == FORMAT_RAW ? "--raw" : "--format lines");
    option->header = parse_header_name(option->text + strlen(HEADER_PREFIX));
    return option->header ||
           error_set(error, INBOX_ERROR_USAGE,
                     "'%s' does not name one header, as header:id or header:\"order id\" does",
                     option->text);
}

static bool parse(struct extractor *extractor, struct from_option *option, const char *member,
                  const char *text, GError **error)
{
    *option = (struct from_option){.member = member, .text = text};
    if (!text)
        return true;
    if (g_ascii_strncasecmp(text, HEADER_PREFIX, strlen(HEADER_PREFIX)) == 0)
        parse_header(option, extractor->settings, error);
    else
        option->path = path_parse(text, error);
    extractor->has_paths |= option->path != NULL;
    if (option->path || option->header)
        return true;
    g_prefix_error(error, "--%s-from: ", member);
    return false;
}

static bool parse_all(struct extractor *extractor, GError **error)
{
    const struct settings *settings = extractor->settings;

    for (guint i = 0; i < extractor->id_part_count; i++) {
        if (!parse(extractor, &extractor->id_parts[i], "id", settings->id_from->pdata[i], error))
            return false;
    }
    return parse(extractor, &extractor->type, "type", settings->type_from, error) &&
           parse(extractor, &extractor->tenant, "tenant", settings->tenant_from, error) &&
           parse(extractor, &extractor->key, "key", settings->key_from, error) &&
           parse(extractor, &extractor->payload, "payload", settings->payload_from, error);
}

struct extractor *extractor_new(const struct settings *settings, GError **error)
{
    struct extractor *extractor = g_new0(struct extractor, 1);

    extractor->settings = settings;
    extractor->id_part_count = settings->id_from ? settings->id_from->len : 0;
    extractor->id_parts = g_new0(struct from_option, extractor->id_part_count);
    if (!parse_all(extractor, error))
        g_clear_pointer(&extractor, extractor_free);
    return extractor;
}

static void clear(struct from_option *option)
{
    g_strfreev(option->path);
    g_free(option->header);
}

void extractor_free(struct extractor *extractor)
{
    for (guint i = 0; i < extractor->id_part_count; i++)
        clear(&extractor->id_parts[i]);
    clear(&extractor->type);
    clear(&extractor->tenant);
    clear(&extractor->key);
    clear(&extractor->payload);
    g_free(extractor->id_parts);
    g_free(extractor);
}

struct span extractor_json_of(const struct message *message)
{
    if (message->payload_kind == PAYLOAD_JSON)
        return message->payload;
    return foreign_json(message->payload);
}

static bool find(struct from_option *option, const struct extract_input *in, struct span *value)
{
    bool found = false;

    if (option->header)
        found = headers_find(&in->arrived, option->header, in->arena, value);
    else if (option->path && in->json.length)
        found = path_follow(option->path, in->json, in->arena, value);
    option->was_found |= found;
    return found;
}

/*
 * For a text payload, the path "." gives the whole text as a string. A line of --format lines
 * counts as text even if it looks like JSON.
 */
static bool find_whole_text(struct from_option *option, const struct extract_input *in,
                            struct span *value)
{
    g_autoptr(GString) json = NULL;

    if (!option->path || option->path[0] || in->arrived.payload_kind != PAYLOAD_TEXT ||
        (in->json.length && !in->is_line))
        return false;
    json = g_string_new(NULL);
    text_append_json(json, in->arrived.payload);
    *value = span_keep(in->arena, span_of_string(json));
    option->was_found = true;
    return true;
}

/* Set `*text` from the option. It is left alone if the value is missing, null or empty. */
static bool take_text(struct from_option *option, const struct extract_input *in, const char **text,
                      GError **error)
{
    struct span value;
    const char *found;

    if (!(find_whole_text(option, in, &value) || find(option, in, &value)) ||
        span_is(value, "null") || span_is(value, "\"\""))
        return true;
    found = scan_text(value, in->arena, error);
    if (!found) {
        g_prefix_error(error, "the %s at %s ", option->member, option->text);
        return fault_label(error, FAULT_NO_TEXT_AT_PATH);
    }
    *text = found;
    return true;
}

/*
 * Handle a missing part of --id-from. The envelope's own id is not used instead, since that would
 * de-duplicate by two rules at once.
 */
static bool do_without_id(const struct extractor *extractor, const struct from_option *missing,
                          const struct extract_input *in, struct message *message, GError **error)
{
    if (extractor->settings->missing_id != MISSING_ID_REJECT || extractor->settings->id) {
        message->id = NULL;
        return true;
    }
    error_set(error, INBOX_ERROR_DATA, "no id at %s%s", missing->text,
              missing->path && in->json.data[0] == '[' ? " in a payload that is an array" : "");
    return fault_label(error, FAULT_NO_ID_AT_PATH);
}

static bool take_id(struct extractor *extractor, const struct extract_input *in,
                    struct message *message, GError **error)
{
    g_autofree const char **parts = g_new0(const char *, extractor->id_part_count + 1);
    const struct from_option *missing = NULL;

    for (guint i = 0; i < extractor->id_part_count; i++) {
        if (!take_text(&extractor->id_parts[i], in, &parts[i], error))
            return false;
        if (!parts[i] && !missing)
            missing = &extractor->id_parts[i];
    }
    if (missing)
        return do_without_id(extractor, missing, in, message, error);
    message->id = identity_join(parts, in->arena);
    return true;
}

static bool take_payload(struct from_option *option, const struct extract_input *in,
                         struct message *message, GError **error)
{
    struct span value;

    if (!find(option, in, &value)) {
        error_set(error, INBOX_ERROR_DATA, "no payload at %s", option->text);
        return fault_label(error, FAULT_NO_PAYLOAD_AT_PATH);
    }
    message->payload_kind = PAYLOAD_JSON;
    message->payload = message_keep_json(in->arena, path_open_string(value, in->arena));
    return true;
}

bool extractor_apply(struct extractor *extractor, struct message *message, GStringChunk *arena,
                     GError **error)
{
    struct extract_input in = {extractor->has_paths ? extractor_json_of(message) : span_of(""),
                               *message, arena, extractor->settings->format == FORMAT_LINES};

    /* on_conflict applies only to the id that the message came with. */
    message->drops_conflict &= !extractor->id_part_count;
    /*
     * Take the id after the type, tenant and key, so that a dead letter with no id can still be
     * selected by those members.
     */
    return take_text(&extractor->type, &in, &message->type, error) &&
           take_text(&extractor->tenant, &in, &message->tenant, error) &&
           take_text(&extractor->key, &in, &message->key, error) &&
           (!extractor->id_part_count || take_id(extractor, &in, message, error)) &&
           (!extractor->payload.text || take_payload(&extractor->payload, &in, message, error));
}

static void restore(const struct from_option *option, struct message *message,
                    const struct message *arrived)
{
    const char **member = option->header ? headers_member(message, option->header) : NULL;

    if (member)
        *member = *headers_member(arrived, option->header);
}

void extractor_restore(const struct extractor *extractor, struct message *message,
                       const struct message *arrived)
{
    for (guint i = 0; i < extractor->id_part_count; i++)
        restore(&extractor->id_parts[i], message, arrived);
    restore(&extractor->type, message, arrived);
    restore(&extractor->tenant, message, arrived);
    restore(&extractor->key, message, arrived);
    restore(&extractor->payload, message, arrived);
    message->payload = arrived->payload;
    message->payload_kind = arrived->payload_kind;
}

static void warn_if_unused(const struct from_option *option)
{
    if (option->text && !option->was_found)
        log_warn("path_unused", "--%s-from: no %s had anything at %s", option->member,
                 option->header ? "message" : "payload", option->text);
}

void extractor_warn_of_unused(const struct extractor *extractor)
{
    for (guint i = 0; i < extractor->id_part_count; i++)
        warn_if_unused(&extractor->id_parts[i]);
    warn_if_unused(&extractor->type);
    warn_if_unused(&extractor->tenant);
    warn_if_unused(&extractor->key);
}
