/* inbox-dlq retry --replace: dead letters are retried as the edited envelopes on stdin. */
#pragma once

#include "select/command.h"

/*
 * A line that is refused is logged, the other lines are still applied, and the call then fails with
 * INBOX_ERROR_DATA. Without `exact_numbers`, a stored number is kept where the edit has only
 * rounded it.
 */
bool replace_run(struct selection *selection, struct change *change, bool exact_numbers,
                 GError **error);
