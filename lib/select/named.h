/* The messages that stdin names, each checked against what is stored before anything is changed. */
#pragma once

#include "select/reference.h"
#include "store/store.h"

typedef bool named_visitor(void *data, struct span line, const struct reference *reference,
                           GError **error);

struct named {
    struct store *store;
    const char *inbox;    /* NULL for all */
    bool irreversible;    /* the change cannot be undone, so a seq alone is not enough */
    named_visitor *visit; /* if set, called with `data` for each line that is not foreign */
    void *data;

    int64_t foreign; /* how many lines named another inbox, and were skipped */
};

/*
 * Check an array of struct reference against what is stored, and sort it by seq. If `stored` is
 * set, the seqs that are in use are appended to it in order, as int64_t. A line that disagrees with
 * its message is INBOX_ERROR_DATA.
 */
bool named_check(const struct named *named, GArray *references, GArray *stored, GError **error);

/*
 * Read all of stdin, and return its seqs as int64_t, sorted and without duplicates. A line that is
 * not an envelope, or that disagrees with the stored message, is INBOX_ERROR_DATA.
 */
GArray *named_read(struct named *named, GError **error);
