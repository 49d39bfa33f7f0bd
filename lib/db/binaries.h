/* PostgreSQL's server programs, which most systems keep off PATH. */
#pragma once

#include "base/error.h"

/*
 * The directory that holds initdb and postgres. Look for the major `version` if it is given, since
 * no other version can open the cluster's files, and otherwise for the newest. The caller frees it.
 */
char *binaries_find(const char *version, GError **error);
