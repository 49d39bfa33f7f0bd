/*
 * The process's one credential that expires. It outlives connections, and is fetched again in
 * another thread before it runs out, so a slow or failing issuer holds up nothing until then.
 *
 * Call these from the link's thread only.
 */
#pragma once

#include "transport/credential.h"
#include "transport/link.h"

struct issuer {
    const char *name; /* its name in the log, such as "token_command" */

    /*
     * Runs in the other thread, and must give up at `deadline_ms`, which may be brought forward.
     * Fail with INBOX_ERROR_UNAVAILABLE if there is no answer, and with INBOX_ERROR_IO for a
     * failure that may be temporary, which only a service waits out. Any other error needs an
     * operator.
     */
    bool (*fetch)(void *data, const _Atomic int64_t *deadline_ms, struct credential *credential,
                  GError **error);
    void *data;
    GDestroyNotify free_data;
    int64_t period_ms; /* how often to refetch a credential that has no expiry; 0 for never */
};

/* Takes ownership of `issuer.data`. Only the first issuer is used; a later one is just freed. */
void renewal_use(struct issuer issuer);

/* For a driver's open(): block until there is a credential, its fetch fails, or a stop is asked. */
bool renewal_await(struct link *link, GError **error);

/* For a driver's step(): fetch when it is due. True if a new credential has come. */
bool renewal_step(struct link *link);

/* The newest credential's parts, valid until the next renewal_await() or renewal_step(). */
char **renewal_parts(void);

/* The broker has refused the credential: fetch another, whatever its expiry says. */
void renewal_note_refusal(void);

/* True from renewal_note_refusal() until the next fetch has ended, whether or not it succeeds. */
bool renewal_is_replacing(void);

/* Call before exit, to end a fetch that is under way. */
void renewal_stop(void);
