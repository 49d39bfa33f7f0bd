/* Files that are no JSON or no text at all, and would give a dead letter for each line. */
#pragma once

#include "base/span.h"

/* What a file that begins with `head` is, and the cure. NULL if it may be JSON. */
const char *sniff(struct span head);

/* The same for a file that should be lines of text. */
const char *sniff_text(struct span head);
