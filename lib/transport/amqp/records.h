/* A small stream in which a source keeps one value on the broker. The last record is the value. */
#pragma once

#include "transport/amqp/session.h"

/*
 * Create it if it is missing, and read its last record into `record`, which is left alone if there
 * is none. It blocks, and leaves the session with a fresh channel. Reading pushes old records out,
 * so append the value again afterwards.
 */
bool records_read(struct session *session, const char *name, GString *record, GError **error);

/* It does not wait for the broker. */
bool records_append(struct session *session, const char *name, const char *record, GError **error);
