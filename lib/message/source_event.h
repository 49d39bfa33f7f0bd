/* A source's lines that are not messages and get no receipt. See SOURCES in inbox-envelope(5). */
#pragma once

#include "base/span.h"

#include <stdint.h>

enum source_event_kind {
    SOURCE_EVENT_NONE, /* the line is an input */
    SOURCE_EVENT_FLUSH,
    SOURCE_EVENT_ACK_FAILED,
    SOURCE_EVENT_WAITING,
    SOURCE_EVENT_READY,
    SOURCE_EVENT_GROUP,
    SOURCE_EVENT_REFUSED,
    SOURCE_EVENTS,
};

/* Why a source turned a sender away. */
enum refusal_reason {
    REFUSED_SIGNATURE,
    REFUSED_SIZE,
    REFUSED_BUSY,
    REFUSED_OTHER,
    REFUSAL_REASONS,
};

/* The name of each reason's counter and log event. */
extern const char *const refusal_names[REFUSAL_REASONS];

struct source_event {
    enum source_event_kind kind;
    int64_t count;              /* of a group's lines, or of refusals */
    enum refusal_reason reason; /* of refusals */
};

struct source_event source_event_parse(struct span line);

/* Append the event and a newline. */
void source_event_append(GString *out, struct source_event event);
