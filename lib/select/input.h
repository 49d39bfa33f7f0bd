/* The lines of stdin, each of which names a message. */
#pragma once

#include "os/lines.h"
#include "select/reference.h"

/* Declare it `g_auto(input_t) input = {0};`. */
typedef struct input {
    bool never_blocks; /* input_next() also returns false if no whole line has come yet */
    struct lines lines;
    int64_t number; /* of the last line */
} input_t;

/*
 * Read the next line that is not blank, and parse its reference, whose strings go in `arena`.
 * `line` is valid until the next call. Returns false at the end, and on an error. INBOX_ERROR_DATA
 * concerns only this line, so the caller may go on.
 */
bool input_next(struct input *input, GStringChunk *arena, struct span *line,
                struct reference *reference, GError **error);

/* Prefix `error` with "stdin:NUMBER: ", and return false. */
bool input_blame(int64_t number, GError **error);

/* Sort an array of int64_t, and remove duplicates. */
void seqs_sort(GArray *seqs);

void input_clear(struct input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(input_t, input_clear)
