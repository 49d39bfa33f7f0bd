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
 * Bring a connected store's schema up to date, however long that takes. A read-only store only
 * checks it. Fails with INBOX_ERROR_SETUP if the schema is too new for these tools, or too old for
 * a read-only store.
 */
bool schema_ensure(struct store *store, GError **error);
