/* AWS credentials, region and endpoint: from the URL, the environment or the profile, in order. */
#pragma once

#include "transport/sqs/provider.h"

struct account {
    struct provider *provider; /* issues the keys; NULL if they were found directly */
    char *key_id;
    char *secret;
    char *token; /* NULL unless the credentials are temporary */
    char *region;
    char *endpoint;
};

/*
 * Fill a zeroed account. `host` is the URL's, or NULL. This reads the profile files each time, and
 * contacts no server. The error is INBOX_ERROR_IO if a missing setting may be in a file that cannot
 * be read.
 */
bool account_load(struct account *account, const struct url *url, const char *host, GError **error);

/* Read the keys again, since something may have renewed them. If there are none, the old stay. */
void account_renew(struct account *account, const struct url *url);

/* Use the keys that the provider has issued. */
void account_take_keys(struct account *account, char *const *parts);

void account_clear(struct account *account);
