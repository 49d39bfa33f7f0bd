#include "transport/http/senders.h"

#include "transport/http/request.h"

static const struct sender senders[] = {
    {
        .name = "standard",
        .proof_header = {"webhook-signature", "svix-signature"},
        .separator = " ",
        .prefix = "v1,",
        .hash = G_CHECKSUM_SHA256,
        .encoding = ENCODING_BASE64,
        .has_base64_key = true,
        .signed_before = "%i.%t.",
        .time_header = {"webhook-timestamp", "svix-timestamp"},
        .id_header = {"webhook-id", "svix-id"},
        .type_path = {"type"},
        .id_is_own = true,
        .may_send_events = true,
    },
    {
        .name = "github",
        .proof_header = {"X-Hub-Signature-256"},
        .prefix = "sha256=",
        .hash = G_CHECKSUM_SHA256,
        .id_header = {"X-GitHub-Delivery"},
        .type_header = {"X-GitHub-Event"},
        .id_is_own = true,
        .may_send_form = true,
    },
    {
        .name = "stripe",
        .proof_header = {"Stripe-Signature"},
        .separator = ",",
        .prefix = "v1=",
        .hash = G_CHECKSUM_SHA256,
        .signed_before = "%t.",
        .time_prefix = "t=",
        .id_member = "id",
        .type_path = {"type"},
        .id_is_own = true,
    },
    {
        .name = "shopify",
        .proof_header = {"X-Shopify-Hmac-Sha256", "Shopify-Hmac-Sha256"},
        .hash = G_CHECKSUM_SHA256,
        .encoding = ENCODING_BASE64,
        .id_header = {"X-Shopify-Webhook-Id", "Shopify-Webhook-Id"},
        .type_header = {"X-Shopify-Topic", "Shopify-Topic"},
        .id_is_own = true,
    },
    {
        .name = "slack",
        .proof_header = {"X-Slack-Signature"},
        .prefix = "v0=",
        .hash = G_CHECKSUM_SHA256,
        .signed_before = "v0:%t:",
        .time_header = {"X-Slack-Request-Timestamp"},
        .id_member = "event_id",
        .type_path = {"event", "type"},
        .id_is_own = true,
        .may_send_form = true,
        .sends_challenge = true,
    },
    {
        .name = "hmac",
        .hash = G_CHECKSUM_SHA256,
    },
    {
        .name = "token",
        .proof = PROOF_TOKEN,
        .proof_header = {"Authorization"},
        .prefix = "Bearer ",
        .id_header = {"Idempotency-Key"},
    },
    {
        .name = "none",
        .proof = PROOF_NONE,
        .id_header = {"Idempotency-Key"},
    },
};

const struct sender *sender_find(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(senders); i++) {
        if (g_ascii_strcasecmp(senders[i].name, name) == 0)
            return &senders[i];
    }
    return NULL;
}

static bool ask_for_verify(const char *given, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(senders); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", senders[i].name);
    return error_set(error, INBOX_ERROR_USAGE, "%s one of %s",
                     given ? "the URL's verify must be"
                           : "the URL must say how to check requests: add verify= and",
                     names->str);
}

static bool refuse_unused(const struct sender *sender, const struct url *url, const char *name,
                          GError **error)
{
    return !url_text(url, name) ||
           error_set(error, INBOX_ERROR_USAGE, "the URL's %s cannot be used with verify=%s", name,
                     sender->name);
}

static bool read_header(struct sender *sender, const struct url *url, GError **error)
{
    const char *header = url_text(url, "header");

    if (header && !request_is_header_name(header))
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL's header parameter is not a valid header name");
    if (header && g_ascii_strcasecmp(header, "Authorization") != 0)
        sender->prefix = NULL;
    if (header)
        sender->proof_header[0] = header;
    if (g_hash_table_contains(url->parameters, "prefix"))
        sender->prefix = url_text(url, "prefix");
    return sender->proof_header[0] ||
           error_set(error, INBOX_ERROR_USAGE,
                     "verify=hmac needs header=NAME, for the header that has the signature");
}

static bool read_algorithm(struct sender *sender, const struct url *url, GError **error)
{
    static const char *const hash_names[] = {"sha256", "sha1", "sha384", "sha512", NULL};
    static const GChecksumType hashes[] = {G_CHECKSUM_SHA256, G_CHECKSUM_SHA1, G_CHECKSUM_SHA384,
                                           G_CHECKSUM_SHA512};
    static const char *const encodings[] = {"hex", "base64", NULL};
    int hash = 0;
    int encoding = ENCODING_HEX;

    if (!url_choice(url, "hash", hash_names, &hash, error) ||
        !url_choice(url, "encoding", encodings, &encoding, error))
        return false;
    sender->hash = hashes[hash];
    sender->encoding = (enum encoding)encoding;
    return true;
}

bool sender_from_url(struct sender *sender, const struct url *url, GError **error)
{
    const struct sender *row = sender_find(url_text(url, "verify"));

    if (!row)
        return ask_for_verify(url_text(url, "verify"), error);
    *sender = *row;
    if (row->proof == PROOF_HMAC && !row->proof_header[0])
        return read_header(sender, url, error) && read_algorithm(sender, url, error);
    if (!refuse_unused(row, url, "hash", error) || !refuse_unused(row, url, "encoding", error))
        return false;
    if (row->proof == PROOF_TOKEN)
        return read_header(sender, url, error);
    return refuse_unused(row, url, "header", error) && refuse_unused(row, url, "prefix", error) &&
           (row->proof != PROOF_NONE || refuse_unused(row, url, "secret_file", error));
}

bool sender_signs_id(const struct sender *sender)
{
    return sender->id_member || (sender->signed_before && strstr(sender->signed_before, "%i"));
}
