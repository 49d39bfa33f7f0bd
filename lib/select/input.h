/* The lines of stdin, each of which names a message. */
#pragma once

#include "os/lines.h"
#include "select/reference.h"

/* Declare it `g_auto(input_t) input = {0};`. */
typedef struct input {
    bool never_blocks; /* input_next() is false too while no whole line has come */
    struct lines lines;
    int64_t number; /* of the last line */
} input_t;

/*
 * The next line that is not blank, until the next call, and its reference, whose text is in
 * `arena`. False at the end, and on an error. After INBOX_ERROR_DATA, which is about this line
 * alone, the caller may go on.
 */
bool input_next(struct input *input, GStringChunk *arena, struct span *line,
                struct reference *reference, GError **error);

/* Put the place of the line with this number before `error`, and return false. */
bool input_blame(int64_t number, GError **error);

/* Sort an array of int64_t, and drop what repeats. */
void seqs_sort(GArray *seqs);

void input_clear(struct input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(input_t, input_clear)
