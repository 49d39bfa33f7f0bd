/* Making and checking a sender's signatures. It does no I/O, and no error quotes a secret. */
#pragma once

#include "transport/http/request.h"
#include "transport/http/senders.h"

/* How far a signed time may be from ours, either way. */
#define SIGNATURE_TOLERANCE_S 300

/* What a signature covers, as far as the sender signs each. */
struct signed_parts {
    struct span id;
    struct span time;
    struct span body;
};

/* An empty list of keys, each a GBytes. */
GPtrArray *signature_keys_new(void);

/* Add the keys that a secret stands for, the one to sign with first. Fails as SETUP. */
bool signature_add_keys(GPtrArray *keys, const struct sender *sender, const char *secret,
                        GError **error);

/* The signature, encoded and with no prefix. Free it. */
char *signature_make(const struct sender *sender, GBytes *key, const struct signed_parts *parts);

/*
 * Whether the request is the sender's, by one of the keys. Until it has a body, whether it may yet
 * prove to be. INBOX_ERROR_DATA says why not. It reads nothing but the headers that the row names.
 */
bool signature_check(const struct sender *sender, const GPtrArray *keys,
                     const struct request *request, int64_t now_s, GError **error);
