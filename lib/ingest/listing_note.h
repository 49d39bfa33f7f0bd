/* A listing's inboxes and states are not restored by ingesting it, which may be a surprise. */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

struct listing_note {
    char *first_inbox;
    bool is_said;
};

/* Look at `message`, as it was decoded from `input`, and warn once in a run. */
void listing_note_observe(struct listing_note *note, const struct settings *settings,
                          const struct message *message, struct span input);

void listing_note_clear(struct listing_note *note);
