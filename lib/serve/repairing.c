/* The route that retries one dead letter with another payload, which is the request's body. */
#include "serve/api.h"

#include "base/scan.h"
#include "base/text.h"
#include "dlq/repair.h"
#include "select/walk.h"
#include "store/change.h"

#define FIELD(name) offsetof(struct parameters, name)
#define GONE "no such dead letter: it may have been retried or purged meanwhile"

struct parameters {
    const char *seq;
    const char *until;
    const char *id;
};

static const struct cli_option options[] = {
    {"seq", 0, CLI_TEXT, FIELD(seq), "SEQ", NULL},
    {"until", 0, CLI_TEXT, FIELD(until), "TIME", NULL},
    {"id", 0, CLI_TEXT, FIELD(id), "ID", NULL},
    {0},
};

static const char *const outcome_names[] = {
    [ARRIVAL_NEW] = "retried",       [ARRIVAL_DUPLICATE] = "duplicate",
    [ARRIVAL_CONFLICT] = "conflict", [ARRIVAL_CONFLICT_DROPPED] = "dropped",
    [ARRIVAL_ERASED] = "dropped",
};

/* A payload keeps its kind, so malformed JSON is refused instead of being stored as text. */
static bool set_payload(struct message *message, struct span body, GStringChunk *arena,
                        GError **error)
{
    g_autoptr(GString) compact = g_string_new(NULL);
    struct span value;

    message->payload = body;
    if (message->payload_kind == PAYLOAD_BYTES)
        return true;
    if (message->payload_kind == PAYLOAD_TEXT)
        return text_is_utf8(body) || error_set(error, INBOX_ERROR_DATA,
                                               "the payload is text, and the new one is not UTF-8");
    if (!scan_value(body, &value, error)) {
        g_prefix_error(error, "the payload is JSON, and the new one is not: ");
        return false;
    }
    scan_append_compact(compact, value);
    message->payload = span_keep(arena, span_of_string(compact));
    return true;
}

static bool make_repair(const struct listing *letter, const char *id, struct span body,
                        GStringChunk *arena, struct message *repair, GError **error)
{
    *repair = letter->message;
    repair->seq = 0;
    if (id)
        repair->id = id;
    /* A repair may turn an invalid dead letter's bytes into text, or its text into JSON. */
    if (listing_is_invalid(letter) && repair->payload_kind != PAYLOAD_JSON)
        message_set_body(repair, body, arena);
    else if (!set_payload(repair, body, arena, error))
        return false;
    return repair_message(letter, repair, arena, error);
}

static bool store_repair(const struct call *call, const struct walk *walk, struct arrival *repair,
                         GError **error)
{
    const struct listing *letter = page_at(&walk->page, 0);
    const struct targets targets = {call->inbox, 1, &letter->message.seq, walk->extent.now_us,
                                    .delays_ms = &(int64_t){0}};
    int64_t changed = 0;

    if (listing_is_invalid(letter))
        return store_readmit(call->store, &targets, repair, error);
    repair->message.seq = letter->message.seq;
    return store_revise(call->store, &targets, repair, &changed, error) &&
           (changed || error_set(error, INBOX_ERROR_NOT_FOUND, GONE));
}

static bool repair_letter(const struct call *call, struct walk *walk, const char *id,
                          GError **error)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);
    g_autoptr(GError) cause = NULL;
    struct arrival repair = {0};

    if (!walk_next(walk, &cause))
        return cause ? error_pass(error, &cause) : error_set(error, INBOX_ERROR_NOT_FOUND, GONE);
    if (!make_repair(page_at(&walk->page, 0), id, call->exchange->upload, arena, &repair.message,
                     error) ||
        !store_repair(call, walk, &repair, error))
        return false;
    log_info("repaired", "%s: 1 repaired", call->inbox);
    g_string_append_printf(call->exchange->body, "{\"outcome\":\"%s\"",
                           outcome_names[repair.outcome]);
    if (repair.message.seq)
        g_string_append_printf(call->exchange->body, ",\"seq\":%" G_GINT64_FORMAT,
                               repair.message.seq);
    return g_string_append(call->exchange->body, "}\n");
}

bool api_repair(const struct call *call, GError **error)
{
    g_auto(cli_t) cli = {0};
    g_auto(filter_t) filter = {.of_death = true};
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(int64_t));
    g_auto(walk_t) walk = {call->store, &filter, call->inbox, seqs, .payloads = true};
    struct parameters given = {0};
    int64_t seq;

    if (!call_read_query(call, &cli, (struct cli_group[]){{options, &given}, {0}}, error))
        return false;
    if (!given.seq)
        return error_set(error, INBOX_ERROR_USAGE, "no dead letter is selected: give seq=N");
    if (!call->exchange->upload.length)
        return error_set(error, INBOX_ERROR_USAGE,
                         "the request body is empty: send the new payload as the body");
    if (given.id && !text_is_name(given.id, MESSAGE_MAX_ID))
        return error_set(error, INBOX_ERROR_USAGE, "id must be 1 to %d bytes of UTF-8",
                         MESSAGE_MAX_ID);
    if (!call_read_seq(given.seq, &seq, error))
        return false;
    g_array_append_val(seqs, seq);
    filter.until_text = given.until;
    return filter_prepare(&filter, FILTER_STATE(LISTING_DEAD), error) &&
           call_check_inbox(call, error) && repair_letter(call, &walk, given.id, error);
}
