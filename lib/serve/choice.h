/* The messages that a request selects. */
#pragma once

#include "select/walk.h"
#include "serve/call.h"

/* Declare it `g_auto(choice_t) choice = {0};`. */
typedef struct choice {
    struct filter filter;
    GPtrArray *seq_texts;
    const char *after;
    int64_t within_ms;

    struct cli cli;
    struct walk walk;
} choice_t;

#define CHOICE_MOST_OWN 2

/* As call_read_query(), for the filters, `seq`, `after`, `within` and the route's `own`. */
bool choice_read(struct choice *choice, const struct call *call, const struct cli_group *own,
                 GError **error);

/* After filter_prepare(), set up the walk, with a deadline that comes before a client gives up. */
bool choice_begin_walk(struct choice *choice, const struct call *call, GError **error);

void choice_clear(struct choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(choice_t, choice_clear)
