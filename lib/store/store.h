/*
 * A connection to the database. It connects on first use and again after a failure, and installs
 * the schema if need be. Every call blocks, up to a deadline. One thread uses a store at a time.
 *
 * After INBOX_ERROR_UNAVAILABLE a write may still have committed; each is safe to repeat.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define STORE_DEFAULT_DEADLINE_MS 30000

struct store;

/* `db` is a connection string, "local", or NULL for libpq's defaults. Nothing connects yet. */
struct store *store_new(const char *db);

/*
 * For read-only commands. It never installs or upgrades the schema, and it accepts a standby, and a
 * role that may only read.
 */
struct store *store_new_reader(const char *db);
void store_free(struct store *store);

typedef struct store store_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_t, store_free)

/* Connect now, if not connected, to learn early whether the database can be used. */
bool store_connect(struct store *store, GError **error);

/* After store_connect(): false if a reader found no schema, so that there is nothing to show. */
bool store_has_schema(const struct store *store);

/* The server and database that it is connected to, for a log message. The caller frees it. */
char *store_describe(const struct store *store);

/*
 * For a service that has started; any thread may call it. From now on, errors that would be
 * INBOX_ERROR_SETUP are INBOX_ERROR_UNAVAILABLE, so that the caller tries again. The exception is a
 * schema that has become too new.
 */
void store_outlast(struct store *store);

/* After an error: true if it was the statement that failed, and not the connection. */
bool store_is_connected(const struct store *store);

/*
 * After an error: true if the statement needed a table, column, routine or schema that does not
 * exist, or a privilege that the role lacks.
 */
bool store_missed_object(const struct store *store);

/* How long one statement may take, or the server stay silent. 0 is for ever. */
void store_set_deadline(struct store *store, int64_t ms);

/* From any thread: fail the call in progress, and every later one, as INBOX_ERROR_UNAVAILABLE. */
void store_interrupt(struct store *store);
