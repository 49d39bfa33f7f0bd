#include "message/listing.h"

#include "base/scan.h"
#include "base/text.h"
#include "message/envelope.h"

const char *const listing_state_names[LISTING_STATES + 1] = {
    "ready", "scheduled", "blocked", "leased", "retrying", "done", "dead", "removed", NULL,
};

enum listing_state listing_state_parse(const char *name)
{
    enum listing_state state = 0;

    while (state < LISTING_STATES && !g_str_equal(listing_state_names[state], name))
        state++;
    return state;
}

bool listing_is_invalid(const struct listing *listing)
{
    return g_strcmp0(listing->reason, "invalid") == 0;
}

bool listing_is_conflict(const struct listing *listing)
{
    return g_strcmp0(listing->reason, "conflict") == 0;
}

void listing_append(GString *out, const struct listing *listing)
{
    envelope_append_open(out, &listing->message);
    envelope_append_payload(out, "original_payload", listing->original_kind, listing->original);
    g_string_append(out, ",\"state\":");
    text_append_json(out, span_of(listing_state_names[listing->state]));
    if (listing->reason)
        text_append_member(out, "reason", listing->reason);
    if (listing->state >= LISTING_DONE)
        time_append_member(out, listing->state == LISTING_DEAD ? "dead_at" : "done_at",
                           listing->at_us);
    if (listing->result)
        g_string_append(g_string_append(out, ",\"result\":"), listing->result);
    g_string_append(out, ",\"errors\":");
    g_string_append(out, listing->errors ? listing->errors : "[]");
    g_string_append_c(out, '}');
}

const char *listing_last_error(const struct listing *listing, GStringChunk *arena)
{
    struct scan scan;
    struct span entry;
    struct span last = {0};

    if (!listing->errors || !scan_open(&scan, span_of(listing->errors), '['))
        return NULL;
    while (scan_next(&scan, NULL, &entry))
        last = entry;
    return scan_member(last, "error", &entry) ? scan_text(entry, arena, NULL) : NULL;
}
