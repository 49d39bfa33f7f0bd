/* Dead letters, grouped by what went wrong. */
#pragma once

#include "select/command.h"

/* Print the groups, largest first, as a table or as lines of JSON. */
bool summary_print(struct selection *selection, bool json, GError **error);
