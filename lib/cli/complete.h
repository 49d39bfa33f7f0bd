/* The answers that the scripts in completions/ ask a tool for. */
#pragma once

#include "cli/tool.h"

/* Only the completion scripts use this option, so it is not in the help or the manual. */
#define COMPLETE_ARGUMENT "--completion-helper"

/*
 * Print the completions for the last word of a command line. The line, up to the cursor, is read
 * from stdin because it may hold a password. The first line of output is "files", "commands" or
 * "words". Each completion follows on its own line, whole and unquoted, with a tab and a
 * description.
 */
void complete_print(const struct cli *cli);
