/* A warning that ingesting a listing does not restore its messages' inboxes and states. */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

struct listing_note {
    char *first_inbox;
    bool is_said;
};

/* Check `message`, as it was decoded from `input`, and warn at most once in a run. */
void listing_note_observe(struct listing_note *note, const struct settings *settings,
                          const struct message *message, struct span input);

void listing_note_clear(struct listing_note *note);
