/* From an input to a message: its format, the --*-from paths, the defaults and the id. */
#pragma once

#include "ingest/settings.h"
#include "message/message.h"

struct mapper;

/* Fails with INBOX_ERROR_USAGE for a bad path or header. `settings` must outlive it. */
struct mapper *mapper_new(const struct settings *settings, GError **error);
void mapper_free(struct mapper *mapper);

/*
 * Make a message that passes message_check(), with its text in `arena`. Errors are those of
 * ingest/fault.h. After one, the message holds what could be read, and has a payload only if the
 * whole body was read, as it arrived.
 */
bool mapper_read(struct mapper *mapper, struct span input, GStringChunk *arena,
                 struct message *message, GError **error);

/* Read what can be read of an input that will be quarantined anyway, and apply the defaults. */
void mapper_read_bad(struct mapper *mapper, struct span input, GStringChunk *arena,
                     struct message *message);

/* The first half of mapper_read(): decode the input, without the defaults or --*-from options. */
bool mapper_decode(struct mapper *mapper, struct span input, GStringChunk *arena,
                   struct message *message, GError **error);

/*
 * The second half of mapper_read(), for a decoded message whose payload has been replaced by one
 * element of that payload.
 */
bool mapper_read_body(struct mapper *mapper, GStringChunk *arena, struct message *message,
                      GError **error);

/*
 * Like mapper_read_body(), for one `event` in the array that is a message's payload after
 * FAULT_BATCH. `message` must start as a copy of that message.
 */
bool mapper_read_event(struct mapper *mapper, struct span event, GStringChunk *arena,
                       struct message *message, GError **error);

/* Warn of each path that no message had, which is likely misspelt. */
void mapper_report(const struct mapper *mapper);
