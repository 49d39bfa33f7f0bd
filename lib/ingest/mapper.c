#include "ingest/mapper.h"

#include "base/log.h"
#include "base/scan.h"
#include "ingest/decode.h"
#include "ingest/defaults.h"
#include "ingest/extract.h"
#include "ingest/fault.h"
#include "ingest/listing_note.h"

#define MAX_WARNED_NAMES 100

struct mapper {
    const struct settings *settings;
    struct extractor *extractor;
    struct defaults *defaults;
    struct listing_note listing_note;
    GHashTable *named; /* for each tenant, the type and digest of the message that --id named */
    bool has_mapped;
    bool warned_of_keyless;
    GPtrArray *unknown; /* the unknown member names of the current input */
    GHashTable *warned; /* the unknown member names that were already logged */
};

struct mapper *mapper_new(const struct settings *settings, GError **error)
{
    struct extractor *extractor = extractor_new(settings, error);
    struct defaults *defaults = extractor ? defaults_new(settings, error) : NULL;
    struct mapper *mapper;

    if (!defaults) {
        g_clear_pointer(&extractor, extractor_free);
        return NULL;
    }
    mapper = g_new0(struct mapper, 1);
    mapper->settings = settings;
    mapper->extractor = extractor;
    mapper->defaults = defaults;
    mapper->named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    mapper->unknown = g_ptr_array_new();
    mapper->warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return mapper;
}

void mapper_free(struct mapper *mapper)
{
    extractor_free(mapper->extractor);
    defaults_free(mapper->defaults);
    listing_note_clear(&mapper->listing_note);
    g_hash_table_unref(mapper->named);
    g_ptr_array_unref(mapper->unknown);
    g_hash_table_unref(mapper->warned);
    g_free(mapper);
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

/*
 * Give the message the id of --id. A second, different message with that id is treated as bad
 * input, because as a conflict it would leave the exit status at 0 and might be dropped.
 */
static bool take_given_id(struct mapper *mapper, struct message *message, GError **error)
{
    const char *tenant = message->tenant ? message->tenant : "";
    g_autofree char *payload = digest(message);
    g_autofree char *content = g_strconcat(payload, message->type, NULL);
    const char *earlier = g_hash_table_lookup(mapper->named, tenant);

    if (earlier && !g_str_equal(earlier, content)) {
        error_set(error, INBOX_ERROR_DATA,
                  "no id: --id names one message, and an earlier input has taken it (for several, "
                  "use --id-from or --missing-id)");
        return fault_label(error, FAULT_NO_ID);
    }
    g_hash_table_insert(mapper->named, g_strdup(tenant), g_steal_pointer(&content));
    message->id = mapper->settings->id;
    message->drops_conflict = false;
    return true;
}

static bool complete(struct mapper *mapper, GStringChunk *arena, struct message *message,
                     GError **error)
{
    enum missing_id policy = mapper->settings->missing_id;

    if (!extractor_apply(mapper->extractor, message, arena, error))
        return false;
    if (!message->id && mapper->settings->id && !take_given_id(mapper, message, error))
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
            log_warn("unknown_member", "%s is not an envelope member, so it is kept in headers",
                     name);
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

/* Apply the options, even to an input that is too long, so that its dead letter has id and type. */
static bool finish(struct mapper *mapper, bool is_decoded, bool fits, GStringChunk *arena,
                   struct message *message, GError **error)
{
    struct message arrived;

    defaults_apply(mapper->defaults, message, arena);
    arrived = *message;
    if (!is_decoded || !complete(mapper, arena, message, fits ? error : NULL) || !fits) {
        extractor_restore(mapper->extractor, message, &arrived);
        return fits ? false : fault_too_long(error, mapper->settings->max_bytes);
    }
    mapper->has_mapped = true;
    warn_of_unknown(mapper);
    g_ptr_array_set_size(mapper->unknown, 0);
    warn_if_keyless(mapper, message);
    return true;
}

bool mapper_decode(struct mapper *mapper, struct span input, GStringChunk *arena,
                   struct message *message, GError **error)
{
    g_ptr_array_set_size(mapper->unknown, 0);
    if (!decode_input(mapper->settings, input, arena, message, mapper->unknown, error))
        return false;
    listing_note_observe(&mapper->listing_note, mapper->settings, message, input);
    return true;
}

bool mapper_read(struct mapper *mapper, struct span input, GStringChunk *arena,
                 struct message *message, GError **error)
{
    bool fits = (int64_t)input.length <= mapper->settings->max_bytes;
    bool is_decoded = mapper_decode(mapper, input, arena, message, fits ? error : NULL);

    return finish(mapper, is_decoded, fits, arena, message, error);
}

void mapper_read_bad(struct mapper *mapper, struct span input, GStringChunk *arena,
                     struct message *message)
{
    mapper_decode(mapper, input, arena, message, NULL);
    defaults_apply(mapper->defaults, message, arena);
}

bool mapper_read_body(struct mapper *mapper, GStringChunk *arena, struct message *message,
                      GError **error)
{
    bool is_decoded = decode_body(mapper->settings, arena, message, error);

    return finish(mapper, is_decoded, true, arena, message, error);
}

bool mapper_read_event(struct mapper *mapper, struct span event, GStringChunk *arena,
                       struct message *message, GError **error)
{
    g_ptr_array_set_size(mapper->unknown, 0); /* the arena of these names may be gone by now */
    return finish(mapper, decode_event(event, arena, message, error), true, arena, message, error);
}

void mapper_report(const struct mapper *mapper)
{
    if (mapper->has_mapped)
        extractor_warn_of_unused(mapper->extractor);
}
