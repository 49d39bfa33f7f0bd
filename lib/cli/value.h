/* Reading an option's value into its field. */
#pragma once

#include "cli/tool.h"

/* Set `field`, and note that the option was given. Another value than before is an error. */
bool value_set(struct cli *cli, const struct cli_option *option, void *field, const char *word,
               GError **error);
