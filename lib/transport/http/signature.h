/* Making and checking a sender's signatures. It does no I/O, and no error quotes a secret. */
#pragma once

#include "transport/http/request.h"
#include "transport/http/senders.h"

/* How far a signed time may be from ours, either way. */
#define SIGNATURE_TOLERANCE_S 300

/* The parts that a signature may cover. Not every sender signs the id and the time. */
struct signed_parts {
    struct span id;
    struct span time;
    struct span body;
};

/* An empty list of keys, each a GBytes. */
GPtrArray *signature_keys_new(void);

/* Add the keys that a secret may stand for, the signing key first. Fails as INBOX_ERROR_SETUP. */
bool signature_add_keys(GPtrArray *keys, const struct sender *sender, const char *secret,
                        GError **error);

/* The signature, encoded and with no prefix. Free it. */
char *signature_make(const struct sender *sender, GBytes *key, const struct signed_parts *parts);

/*
 * Whether one of the keys proves that the request is from the sender. If the request has no body
 * yet, only the checks that need no body are made. On failure, INBOX_ERROR_DATA says why. No header
 * is read except those that `sender` names, and Origin under verify=none.
 */
bool signature_check(const struct sender *sender, const GPtrArray *keys,
                     const struct request *request, int64_t now_s, GError **error);
