/* Who calls AWS, and where: from the URL, the environment and the profile files, in that order. */
#pragma once

#include "transport/sqs/provider.h"

struct account {
    struct provider *provider; /* NULL if the keys were found; else they are to come from it */
    char *key_id;
    char *secret;
    char *token; /* NULL unless the credentials are temporary */
    char *region;
    char *endpoint;
};

/*
 * Fill a zeroed account. `host` is the URL's, or NULL. It reads the files again each time, and asks
 * no server. The error is INBOX_ERROR_IO if what is missing may be in a file that cannot be read.
 */
bool account_load(struct account *account, const struct url *url, const char *host, GError **error);

/* Read the keys again, since something may have renewed them. If there are none, the old stay. */
void account_renew(struct account *account, const struct url *url);

/* Use the keys that the provider has issued. */
void account_take_keys(struct account *account, char *const *parts);

void account_clear(struct account *account);
