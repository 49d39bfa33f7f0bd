/* The answers that the scripts in completions/ ask a tool for. */
#pragma once

#include "cli/tool.h"

/* Between the tools and those scripts only, so it is in no help or manual. */
#define COMPLETE_ARGUMENT "--completion-helper"

/*
 * Read a command line, up to the cursor, from stdin: it may hold a password. Print what its last
 * word can be. The first line is "files", "commands" or "words"; each word follows on a line of
 * its own, whole and unquoted, with a tab and a description.
 */
void complete_print(const struct cli *cli);
