/* A small stream in which a source keeps one value on the broker. The last record is the value. */
#pragma once

#include "transport/amqp/session.h"

/*
 * Create the stream `name` if it is missing, and read its last record into `record`, which is left
 * alone if there is none. This blocks, and leaves the session with a fresh channel. Each read
 * appends a marker, which pushes old records out, so append the value again afterwards.
 */
bool records_read(struct session *session, const char *name, GString *record, GError **error);

/* Append a record, without waiting for the broker to confirm it. */
bool records_append(struct session *session, const char *name, const char *record, GError **error);
