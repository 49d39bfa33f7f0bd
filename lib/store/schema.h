/*
 * The schema `inbox`: numbered migrations for what holds data, and code that is replaced whole.
 * store_connect() installs and upgrades it, unless the store only reads.
 */
#pragma once

#include "base/error.h"

struct store;

/* The transaction that installs the schema in a database that has none. The caller frees it. */
char *schema_install_script(void);

/*
 * Bring a connected store's schema up to date, however long that takes; a reader only checks it.
 * INBOX_ERROR_SETUP if it is too new for us, or too old for a reader.
 */
bool schema_ensure(struct store *store, GError **error);
