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
 * The path of a message's handler, which lasts as long as `routes`. It may not be runnable: one
 * that was ever seen is still the answer while it is missing, as during a deploy. With none for
 * this message the error is INBOX_ERROR_DATA, and with the whole folder gone, INBOX_ERROR_SETUP.
 */
const char *routes_find(struct routes *routes, const struct message *message, GError **error);
