#include "ingest/mapper.h"

#include "base/log.h"
#include "base/scan.h"
#include "ingest/decode.h"
#include "ingest/extract.h"
#include "ingest/fault.h"

#define MAX_WARNED_NAMES 100

struct mapper {
    const struct settings *settings;
    struct extractor *extractor;
    bool has_mapped;
    bool warned_of_keyless;
    GPtrArray *unknown; /* member names of the current input */
    GHashTable *warned; /* member names */
};

struct mapper *mapper_new(const struct settings *settings, GError **error)
{
    struct extractor *extractor = extractor_new(settings, error);
    struct mapper *mapper;

    if (!extractor)
        return NULL;
    mapper = g_new0(struct mapper, 1);
    mapper->settings = settings;
    mapper->extractor = extractor;
    mapper->unknown = g_ptr_array_new();
    mapper->warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return mapper;
}

void mapper_free(struct mapper *mapper)
{
    extractor_free(mapper->extractor);
    g_ptr_array_unref(mapper->unknown);
    g_hash_table_unref(mapper->warned);
    g_free(mapper);
}

static void apply_defaults(const struct settings *settings, struct message *message)
{
    if (!message->type)
        message->type = settings->type;
    if (!message->tenant)
        message->tenant = settings->tenant;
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
    message->inbox = NULL;
    message->seq = 0;
    message->attempt = 0;
}

static char *digest(const struct message *message)
{
    g_autoptr(GString) compact = g_string_new(NULL);
    struct span body = message->payload;

    if (message->payload_kind == PAYLOAD_JSON) {
        scan_append_compact(compact, body);
        body = span_of_string(compact);
    }
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)body.data, body.length);
}

static bool complete(struct mapper *mapper, GStringChunk *arena, struct message *message,
                     GError **error)
{
    enum missing_id policy = mapper->settings->missing_id;

    if (!extractor_apply(mapper->extractor, message, arena, error))
        return false;
    if (!message->id && policy != MISSING_ID_REJECT) {
        g_autofree char *id = policy == MISSING_ID_HASH ? digest(message) : g_uuid_string_random();

        message->id = g_string_chunk_insert(arena, id);
    }
    return message_check(message, error) ||
           fault_label(error, message->id ? FAULT_OTHER : FAULT_NO_ID);
}

static void warn_of_unknown(struct mapper *mapper)
{
    for (guint i = 0; i < mapper->unknown->len; i++) {
        char name[80];

        if (g_hash_table_size(mapper->warned) >= MAX_WARNED_NAMES)
            return;
        g_strlcpy(name, mapper->unknown->pdata[i], sizeof name);
        if (g_hash_table_add(mapper->warned, g_strdup(name)))
            log_warn("unknown_member", "%s is no member of an envelope: kept in headers", name);
    }
}

static void warn_if_keyless(struct mapper *mapper, const struct message *message)
{
    if (!message->supersede || message->key || mapper->warned_of_keyless)
        return;
    mapper->warned_of_keyless = true;
    log_warn("supersede_without_key",
             "'%s' has no key, so it supersedes nothing (--key-from gives messages one)",
             message->id);
}

/* Apply the options. One that is too long gets them too, so that its letter has its id and type. */
static bool finish(struct mapper *mapper, bool is_decoded, bool fits, GStringChunk *arena,
                   struct message *message, GError **error)
{
    struct message arrived;

    apply_defaults(mapper->settings, message);
    arrived = *message;
    if (!is_decoded || !complete(mapper, arena, message, fits ? error : NULL) || !fits) {
        extractor_restore(mapper->extractor, message, &arrived);
        return fits ? false : fault_too_long(error, mapper->settings->max_bytes);
    }
    mapper->has_mapped = true;
    warn_of_unknown(mapper);
    warn_if_keyless(mapper, message);
    return true;
}

bool mapper_read(struct mapper *mapper, struct span input, GStringChunk *arena,
                 struct message *message, GError **error)
{
    const struct settings *settings = mapper->settings;
    bool fits = (int64_t)input.length <= settings->max_bytes;
    bool is_decoded;

    g_ptr_array_set_size(mapper->unknown, 0);
    is_decoded =
        decode_input(settings, input, arena, message, mapper->unknown, fits ? error : NULL);
    return finish(mapper, is_decoded, fits, arena, message, error);
}

bool mapper_read_event(struct mapper *mapper, struct span event, GStringChunk *arena,
                       struct message *message, GError **error)
{
    return finish(mapper, decode_event(event, arena, message, error), true, arena, message, error);
}

void mapper_report(const struct mapper *mapper)
{
    if (mapper->has_mapped)
        extractor_warn_of_unused(mapper->extractor);
}
