/* An inbox's settings, which are stored in the database and apply to every tool on every host. */
#pragma once

#include "store/store.h"

/*
 * Apply words of the form SETTING=VALUE to one inbox, or to all if `inbox` is NULL. With a
 * `tenant`, change that tenant's own settings. An invalid word is INBOX_ERROR_USAGE, and nothing is
 * changed.
 */
bool settings_change(struct store *store, const char *inbox, const char *tenant, char **words,
                     GError **error);

/* Print a line of JSON for one inbox, or for each if `inbox` is NULL. */
bool settings_print(struct store *store, const char *inbox, GError **error);
