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
     * INBOX_ERROR_UNAVAILABLE is for no answer, and INBOX_ERROR_IO for a failure that may pass,
     * which only a service waits out. Any other error needs a person.
     */
    bool (*fetch)(void *data, const _Atomic int64_t *deadline_ms, struct credential *credential,
                  GError **error);
    void *data;
    GDestroyNotify free_data;
    int64_t period_ms; /* how often one with no expiry is fetched again; 0 for never */
};

/* This takes over `issuer.data`. The first issuer stays, and a later one is only freed. */
void renewal_use(struct issuer issuer);

/* For a driver's open(): block until there is a credential, its fetch fails, or a stop is asked. */
bool renewal_await(struct link *link, GError **error);

/* For a driver's step(): fetch when it is due. True if a new credential has come. */
bool renewal_step(struct link *link);

/* The parts of the newest credential, until the next call of either of those two. */
char **renewal_parts(void);

/* The broker has refused the credential: fetch another, whatever its expiry says. */
void renewal_note_refusal(void);

/* True from then until that fetch has ended, whether or not it succeeds. */
bool renewal_is_replacing(void);

/* Call before exit, to end a fetch that is under way. */
void renewal_stop(void);
