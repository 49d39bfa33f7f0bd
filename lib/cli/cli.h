/* The command line. One description of a tool's options drives parsing, help and completion. */
#pragma once

#include "cli/tool.h"

/*
 * Parse the command line into `groups`, which ends with an empty group, and start the log. An
 * option that takes one value may be repeated only with the same value. Passwords in `argv` are
 * overwritten, so that ps(1) does not show them; `cli` and `groups` get intact copies. Returns
 * false when main should return `*status` at once: after --help, --version or a usage error.
 */
bool cli_parse(struct cli *cli, const struct cli_tool *tool, const struct cli_group *groups,
               char **argv, int *status);

/* For options from elsewhere, such as a URL: call cli_open(), then set each by its long name. */
void cli_open(struct cli *cli, const struct cli_group *groups);
bool cli_set(struct cli *cli, const char *name, const char *word, GError **error);

/* Whether the option with this long name was on the command line. */
bool cli_given(const struct cli *cli, const char *name);

/* The inbox to change: the one named, else "default". */
const char *cli_inbox(const struct cli *cli);

/* Log `error`, and return its exit status. */
int cli_fail(const struct cli *cli, const GError *error);

/* Flush stdout, straight after printing. False once a write has failed: cli_finish() says why. */
bool cli_flush(void);

/* Flush stdout. Returns `status`, or logs the failure and returns 74. */
int cli_finish(int status);

void cli_clear(struct cli *cli);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cli_t, cli_clear)
