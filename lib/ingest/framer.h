/*
 * Cuts a stream into frames, which are JSON values or lines, no matter where its chunks end. The
 * framer does no I/O, looks at no byte more than twice, and holds at most twice its limit plus one
 * chunk.
 *
 * It tracks only quotes, brackets and lines, so a frame may still be bad JSON. Valid JSON is always
 * cut correctly. An unclosed value ends at the first line that cannot continue it. The last line
 * that could have begun a value is then read again, since it may be a good value that the broken
 * one swallowed.
 */
#pragma once

#include "base/span.h"

#include <stdint.h>

enum framing {
    FRAMING_ENVELOPES, /* a top-level array of objects gives a frame for each element */
    FRAMING_VALUES,    /* each top-level value is a frame */
    FRAMING_ELEMENTS,  /* as FRAMING_VALUES, but a top-level array gives a frame per element */
    FRAMING_LINES,     /* each line that is not blank, without a byte order mark or its ending */
};

enum frame_kind {
    FRAME_VALUE,
    FRAME_TOO_LONG,   /* reported once, as soon as the limit is passed; the value is dropped */
    FRAME_OPEN_ARRAY, /* an array that was being split is not closed */
};

struct frame {
    enum frame_kind kind;
    struct span text; /* for FRAME_VALUE; valid until the next framer_feed() */
    int64_t line;     /* where it begins, from 1 */
    bool is_element;  /* it is an element of a top-level array */
    bool is_open;     /* only the end of the stream ended it, so it may be cut short */
};

struct framer;

struct framer *framer_new(int64_t limit, enum framing framing);
void framer_free(struct framer *framer);

typedef struct framer framer_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(framer_t, framer_free)

/* Add the next chunk of the stream. Call this only after framer_next() has returned false. */
void framer_feed(struct framer *framer, struct span chunk);

/* No more input is ready now, so a complete value need not wait for the end of its line. */
void framer_pause(struct framer *framer);

void framer_end(struct framer *framer);

/* False when there is no frame in what was fed so far. */
bool framer_next(struct framer *framer, struct frame *frame);
