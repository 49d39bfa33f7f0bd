/* For `inbox-dlq retry -` without --replace: noticing edits that would be ignored. */
#pragma once

#include "select/command.h"

/*
 * Read the selection from stdin, and warn of the first envelope that differs from its dead letter.
 */
bool compare_read(struct selection *selection, GError **error);
