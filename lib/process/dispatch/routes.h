/* --handlers: which executable of a folder handles a message. */
#pragma once

#include "message/message.h"

struct routes;

/* NULL, with INBOX_ERROR_SETUP, if the folder cannot be used. */
struct routes *routes_new(const char *folder, GError **error);
void routes_free(struct routes *routes);

/* Whether the folder is still there. */
bool routes_check(const struct routes *routes, GError **error);

/*
 * The path of a message's handler, which stays valid as long as `routes`. The file may not be
 * runnable: a handler that has once been seen is still returned while it is missing, as during a
 * deploy. The error is INBOX_ERROR_DATA if this message has no handler, and INBOX_ERROR_SETUP if
 * the whole folder is gone.
 */
const char *routes_find(struct routes *routes, const struct message *message, GError **error);
