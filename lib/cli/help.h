#pragma once

#include "cli/tool.h"

/* Print the usage, commands, options and examples to stdout. */
void help_print(const struct cli *cli);
