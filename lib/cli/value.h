/* Reading an option's value into its field. */
#pragma once

#include "cli/tool.h"

/*
 * Set `field`, and record that the option was given. Repeating an option with a different value is
 * an error, unless it takes a list.
 */
bool value_set(struct cli *cli, const struct cli_option *option, void *field, const char *word,
               GError **error);
