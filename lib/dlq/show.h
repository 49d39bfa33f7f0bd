/* One message with its history, for reading. */
#pragma once

#include "select/command.h"

/*
 * Print each selected message, with a line for each conflict that came with its id. Fails with
 * INBOX_ERROR_NOT_FOUND if no message is selected.
 */
bool show_print(struct selection *selection, const char *id, GError **error);
