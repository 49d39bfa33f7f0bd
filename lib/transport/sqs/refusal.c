#include "transport/sqs/refusal.h"

#include <string.h>

/* Parts of codes, since a code has several spellings. The first that matches decides. */
static const struct {
    const char *part;
    enum refusal refusal;
} codes[] = {
    {"Throttl", REFUSAL_PASSING},
    {"OverLimit", REFUSAL_PASSING},
    {"RequestExpired", REFUSAL_PASSING},
    {"RequestTime", REFUSAL_PASSING},
    {"RequestInTheFuture", REFUSAL_PASSING},
    {"ExpiredToken", REFUSAL_EXPIRED},
    {"QueueDoesNotExist", REFUSAL_NO_QUEUE},
    {"NonExistentQueue", REFUSAL_NO_QUEUE},
    {"AccessDenied", REFUSAL_DENIED},
    {"Kms", REFUSAL_DENIED},
    {"KMS", REFUSAL_DENIED},
    {"InvalidMessageContents", REFUSAL_UNFIT},
    {"InvalidParameter", REFUSAL_UNFIT},
    {"MissingParameter", REFUSAL_UNFIT},
    {"InvalidAttribute", REFUSAL_UNFIT},
    {"BatchRequestTooLong", REFUSAL_UNFIT},
    {"Validation", REFUSAL_UNFIT},
    {"Serialization", REFUSAL_UNFIT},
};

/* A slow request or a wrong clock has the code of a wrong secret. Only the message differs. */
static bool is_untimely_signature(const char *message)
{
    return g_str_has_prefix(message, "Signature expired") ||
           g_str_has_prefix(message, "Signature not yet current");
}

enum refusal refusal_of(const char *code, const char *message)
{
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        if (strstr(code, codes[i].part))
            return codes[i].refusal;
    }
    return is_untimely_signature(message) ? REFUSAL_PASSING : REFUSAL_UNKNOWN;
}

bool refusal_is_passing(long status, enum refusal refusal)
{
    return status >= 500 || status == 408 || status == 429 || refusal == REFUSAL_PASSING;
}

enum inbox_error refusal_of_transfer(CURLcode code)
{
    bool is_setup = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                    code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;

    return is_setup ? INBOX_ERROR_SETUP : INBOX_ERROR_UNAVAILABLE;
}
