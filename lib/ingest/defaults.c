#include "ingest/defaults.h"

#include "base/text.h"
#include "ingest/headers.h"
#include "ingest/quarantine.h"
#include "transport/header.h"

struct default_header {
    const char *name;
    const char *value;
    const char *object; /* JSON, with this header alone */
};

struct defaults {
    const struct settings *settings;
    GStringChunk *arena;
    GArray *headers;
    const char *all_headers; /* as one object; NULL if there are none */
};

/* Whether this is a header that the tools themselves write and act on. */
static bool is_our_own(const char *name)
{
    static const char *const names[] = {QUARANTINE_CLAIMED_ID, QUARANTINE_INPUT_FORMAT,
                                        QUARANTINE_OBJECTION, HEADER_REMAINDER, NULL};
    g_autofree char *folded = g_utf8_casefold(name, -1);

    return g_strv_contains(names, folded);
}

/* An error never shows the value, which may be a secret. */
static bool parse_header(const char *text, GStringChunk *arena, struct default_header *header,
                         GError **error)
{
    size_t name_length = strcspn(text, "= \t\r\n");
    g_autoptr(GString) object = g_string_new("{");

    if (!name_length || text[name_length] != '=' || !text_is_utf8(span_of(text)))
        return error_set(error, INBOX_ERROR_USAGE,
                         "--header takes NAME=VALUE in UTF-8, with no space in the name");
    header->name = span_keep(arena, (struct span){text, name_length}).data;
    header->value = text + name_length + 1;
    if (is_our_own(header->name))
        return error_set(error, INBOX_ERROR_USAGE,
                         "--header cannot set %s, which only the tools themselves write",
                         header->name);
    text_append_json(object, span_of(header->name));
    text_append_json(g_string_append_c(object, ':'), span_of(header->value));
    header->object = g_string_chunk_insert(arena, g_string_append_c(object, '}')->str);
    return true;
}

static bool add_header(struct defaults *defaults, const char *text, GError **error)
{
    struct default_header header = {0};

    if (!parse_header(text, defaults->arena, &header, error))
        return false;
    for (guint i = 0; i < defaults->headers->len; i++) {
        const struct default_header *earlier =
            &g_array_index(defaults->headers, struct default_header, i);

        if (headers_have_any_case(earlier->object, header.name, defaults->arena))
            return g_strcmp0(earlier->value, header.value) == 0 ||
                   error_set(error, INBOX_ERROR_USAGE, "--header gives %s two different values",
                             header.name);
    }
    g_array_append_val(defaults->headers, header);
    defaults->all_headers =
        headers_join(defaults->all_headers, header.object, NULL, defaults->arena);
    return true;
}

struct defaults *defaults_new(const struct settings *settings, GError **error)
{
    struct defaults *defaults = g_new0(struct defaults, 1);

    defaults->settings = settings;
    defaults->arena = g_string_chunk_new(256);
    defaults->headers = g_array_new(false, false, sizeof(struct default_header));
    for (guint i = 0; defaults && settings->headers && i < settings->headers->len; i++) {
        if (!add_header(defaults, settings->headers->pdata[i], error))
            g_clear_pointer(&defaults, defaults_free);
    }
    return defaults;
}

void defaults_free(struct defaults *defaults)
{
    g_string_chunk_free(defaults->arena);
    g_array_unref(defaults->headers);
    g_free(defaults);
}

static void apply_headers(const struct defaults *defaults, struct message *message,
                          GStringChunk *arena)
{
    g_autoptr(GStringChunk) scratch = NULL;
    const char *missing = NULL;

    if (!message->headers || !defaults->all_headers) {
        message->headers = message->headers ? message->headers : defaults->all_headers;
        return;
    }
    scratch = g_string_chunk_new(256);
    for (guint i = 0; i < defaults->headers->len; i++) {
        const struct default_header *header =
            &g_array_index(defaults->headers, struct default_header, i);

        if (!headers_have_any_case(message->headers, header->name, scratch))
            missing = headers_join(missing, header->object, NULL, scratch);
    }
    if (missing)
        message->headers = headers_join(message->headers, missing, NULL, arena);
}

void defaults_apply(const struct defaults *defaults, struct message *message, GStringChunk *arena)
{
    const struct settings *settings = defaults->settings;

    if (!message->type)
        message->type = settings->type;
    if (!message->tenant)
        message->tenant = settings->tenant;
    if (!message->key)
        message->key = settings->key;
    if (!message->has_priority)
        message->priority = (int32_t)settings->priority;
    if (!message->has_delay && !message->visible_at_us) {
        message->delay_ms = settings->delay_ms;
        message->has_delay = settings->delay_ms > 0;
    }
    if (!message_has_expiry(message)) {
        message->ttl_ms = settings->ttl_ms;
        message->has_ttl = settings->ttl_ms > 0;
    }
    if (!message->has_supersede)
        message->supersede = settings->supersede;
    apply_headers(defaults, message, arena);
    message->inbox = NULL;
    message->seq = 0;
    message->attempt = 0;
}
