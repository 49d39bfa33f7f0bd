/* The keys that a receiver accepts: those of the URL's secret_file, or of INBOX_WEBHOOK_SECRET. */
#pragma once

#include "transport/http/senders.h"

struct keyring {
    GPtrArray *keys;    /* as signature.h takes them */
    GPtrArray *secrets; /* the secrets that the keys were made from, as text */

    /* Private. */
    const struct sender *sender;
    const char *path;
    bool is_stale;
};

/* Fails with INBOX_ERROR_SETUP. Call keyring_clear() even if this fails. */
bool keyring_init(struct keyring *keyring, const struct sender *sender, const struct url *url,
                  GError **error);

/* Read the file again. If that fails, the keys stay as they are, and a warning is logged. */
void keyring_refresh(struct keyring *keyring);

void keyring_clear(struct keyring *keyring);
