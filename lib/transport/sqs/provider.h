/* What issues temporary AWS credentials: a command, a container's endpoint, or STS. */
#pragma once

#include "transport/renewal.h"

/* The indexes of a credential's parts. The token is NULL if a command gave none. */
enum key_part {
    KEY_PART_ID,
    KEY_PART_SECRET,
    KEY_PART_TOKEN,
};

enum provider_kind {
    PROVIDER_PROCESS,
    PROVIDER_CONTAINER,
    PROVIDER_WEB_IDENTITY,
};

/* It owns its members, and those that its kind does not use are NULL. */
struct provider {
    enum provider_kind kind;
    char **command;
    char *url;
    char *token_file; /* read for each request, since it is rotated; it outranks `token` */
    char *token;
    char *role;
    char *session;
};

/* Whether this URL is safe for credentials: HTTPS, a loopback address, or the ECS or EKS agent. */
bool provider_is_container_url(const char *url);

/* An issuer for renewal_use(), which then owns the provider. Nothing is run or contacted yet. */
struct issuer provider_as_issuer(struct provider *provider);

void provider_free(struct provider *provider);
