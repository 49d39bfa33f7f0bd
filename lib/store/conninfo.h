/* Checking a connection string first, since libpq's own error could quote a password from it. */
#pragma once

#include "base/error.h"

/*
 * Fail with INBOX_ERROR_USAGE if libpq would refuse or misread `db`. The error never quotes `db`.
 */
bool conninfo_check(const char *db, GError **error);
