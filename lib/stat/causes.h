/* The reasons why an inbox's work is stuck, each with a sentence for the operator. */
#pragma once

#include "store/status.h"

struct cause {
    const char *name; /* stable, for machines */
    char *text;
};

/* Return an array of struct cause, which is empty when all is well. The array owns the texts. */
GArray *causes_find(const struct status *status);

/* Describe what holds back vacuum, or return NULL if nothing does. The caller frees the text. */
char *causes_holder(const struct report *report);
