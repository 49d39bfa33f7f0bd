/* What the table says about the store's size. */
#pragma once

#include "store/status.h"

/* Append the size, and a paragraph for each large inbox that nothing prunes. */
void size_append(GString *out, const struct report *report);
