/* Recognizing files that are not JSON or not text, and would give a dead letter for each line. */
#pragma once

#include "base/span.h"

/* What a file that begins with `head` is, and how to convert it. NULL if it may be JSON. */
const char *sniff(struct span head);

/* Like sniff(), for a file that should be lines of text. */
const char *sniff_text(struct span head);
