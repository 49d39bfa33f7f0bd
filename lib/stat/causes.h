/* The reasons why an inbox's work is stuck, each with a sentence for the operator. */
#pragma once

#include "store/status.h"

struct cause {
    const char *name; /* stable, for machines */
    char *text;
};

/* An array of struct cause, which is empty when all is well. It frees their texts. */
GArray *causes_find(const struct status *status);

/* What holds back vacuum, for the caller to free; NULL if nothing does. */
char *causes_holder(const struct report *report);
