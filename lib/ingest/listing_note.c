#include "ingest/listing_note.h"

#include "base/log.h"
#include "base/scan.h"

static bool member_is(struct span object, const char *name, const char *token)
{
    struct span value;

    return scan_member(object, name, &value) && span_is(value, token);
}

/* Ingesting an invalid dead letter again is the usual way to fix it, and needs no warning. */
static bool has_ended(struct span input, struct span state)
{
    if (span_is(state, "\"dead\""))
        return !member_is(input, "reason", "\"invalid\"");
    return span_is(state, "\"done\"") || span_is(state, "\"removed\"");
}

static void say(struct listing_note *note, const struct settings *settings, const char *contents,
                const char *hint)
{
    note->is_said = true;
    log_warn("listing",
             "the input is a listing with %s: all its messages become ready in the inbox '%s', "
             "except those whose ids it already has (%s)",
             contents, settings->inbox, hint);
}

void listing_note_observe(struct listing_note *note, const struct settings *settings,
                          const struct message *message, struct span input)
{
    struct span state = span_of("");

    if (!message->inbox || note->is_said)
        return;
    /* A source's envelopes that have no state were relayed by inboxes, and are not a listing. */
    if (!scan_member(input, "state", &state) && settings->from_source)
        return;
    if (!note->first_inbox)
        note->first_inbox = g_strdup(message->inbox);
    if (!g_str_equal(note->first_inbox, message->inbox))
        say(note, settings, "several inboxes", "to keep them apart, list one at a time with -i");
    else if (has_ended(input, state))
        say(note, settings, "done, dead or removed messages",
            "to leave those out, list with --state");
}

void listing_note_clear(struct listing_note *note)
{
    g_free(note->first_inbox);
}
