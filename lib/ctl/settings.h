/* An inbox's settings, which are stored, and so hold for every tool on every host. */
#pragma once

#include "store/store.h"

/*
 * Apply words of the form SETTING=VALUE to one inbox, or with NULL to all. With a `tenant`, they
 * are that tenant's own. After a bad word, which is INBOX_ERROR_USAGE, nothing has changed.
 */
bool settings_change(struct store *store, const char *inbox, const char *tenant, char **words,
                     GError **error);

/* Print a line of JSON for one inbox, or with NULL for each. */
bool settings_print(struct store *store, const char *inbox, GError **error);
