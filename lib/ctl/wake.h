/* inbox-ctl wake. */
#pragma once

#include "select/command.h"

/* Make the messages that the command line selects due now, end their holds, and say so. */
bool wake_run(struct selection *selection, const struct cli *cli, GError **error);
