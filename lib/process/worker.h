/* The worker of inbox-process. lib/README.md shows its parts. */
#pragma once

#include "process/options.h"

/*
 * Run until the options or a signal say to stop, after signals_init(). `argv` is main's. Returns
 * the exit status.
 */
int worker_run(const struct process_options *options, const struct cli *cli, char **argv);
