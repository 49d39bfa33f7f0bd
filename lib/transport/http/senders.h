/* The kinds of webhook sender: how each authenticates a request, and where its id and type are. */
#pragma once

#include "transport/url.h"

enum proof {
    PROOF_HMAC,
    PROOF_TOKEN,
    PROOF_NONE,
};

enum encoding {
    ENCODING_HEX,
    ENCODING_BASE64,
};

/* Each header may have a second name. Members that do not apply to a sender are NULL. */
struct sender {
    const char *name;
    enum proof proof;

    const char *proof_header[2];
    const char *separator; /* between several entries in that header */
    const char *prefix;    /* of an entry that is a signature or a token */
    GChecksumType hash;
    enum encoding encoding;
    bool has_base64_key;       /* after whsec_. Otherwise the key is the secret itself */
    const char *signed_before; /* signed before the body: %i is the id, and %t the time */
    const char *time_header[2];
    const char *time_prefix; /* of the entry that is the time, if that has no header */

    const char *id_header[2];
    const char *id_member;
    const char *type_header[2];
    const char *type_path[3];
    bool id_is_own;       /* the sender assigns event ids, which no other header overrides */
    bool may_send_events; /* it may send CloudEvents, although it has an id of its own */
    bool may_send_form;   /* with the JSON in the field `payload` */
    bool sends_challenge; /* Slack's url_verification */
};

/* The sender with this name in the table of senders.c, or NULL. */
const struct sender *sender_find(const char *name);

/* Copy the sender that `verify` names, and apply the other parameters. It points into `url`. */
bool sender_from_url(struct sender *sender, const struct url *url, GError **error);

/* Whether the signature covers the sender's own id, so that nobody else can have chosen it. */
bool sender_signs_id(const struct sender *sender);
