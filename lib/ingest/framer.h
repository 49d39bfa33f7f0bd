/*
 * Cuts a stream into JSON values or lines, wherever the chunks that bring it end. It does no I/O,
 * looks at no byte more than twice, and holds at most twice its limit and a chunk.
 *
 * It follows only quotes, brackets and lines, so a frame may still be bad JSON. Valid JSON is
 * always cut right. A value that is left open ends where a line cannot be a part of it, and then
 * gives back the last line that it took, which may be a good neighbour.
 */
#pragma once

#include "base/span.h"

#include <stdint.h>

enum framing {
    FRAMING_ENVELOPES, /* a top-level array of objects gives a frame for each element */
    FRAMING_VALUES,    /* each top-level value is a frame */
    FRAMING_ELEMENTS,  /* likewise, but any top-level array gives a frame for each element */
    FRAMING_LINES,     /* each line that is not blank, without a byte order mark or its ending */
};

enum frame_kind {
    FRAME_VALUE,
    FRAME_TOO_LONG,   /* said once, as soon as the limit is passed; the value is dropped */
    FRAME_OPEN_ARRAY, /* an array that was being split is not closed */
};

struct frame {
    enum frame_kind kind;
    struct span text; /* of a FRAME_VALUE, until the next framer_feed() */
    int64_t line;     /* where it begins, from 1 */
    bool is_element;  /* of a top-level array */
    bool is_open;     /* only the end of the stream has ended it, so it may be cut short */
};

struct framer;

struct framer *framer_new(int64_t limit, enum framing framing);
void framer_free(struct framer *framer);

typedef struct framer framer_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(framer_t, framer_free)

/* More of the stream. Call it only after framer_next() has returned false. */
void framer_feed(struct framer *framer, struct span chunk);

/* No more is coming just now: a closed value need not wait to see the end of its line. */
void framer_pause(struct framer *framer);

void framer_end(struct framer *framer);

/* False when there is no frame in what was fed so far. */
bool framer_next(struct framer *framer, struct frame *frame);
