/*
 * For every kind of sender, a request is accepted only if it has the right proof and a fresh time,
 * and the right proof is found among any other entries. The proofs are worked out here, from the
 * senders' own rules.
 *
 * An input is the lines JUNK, ID and TIME, and then the body. No fuzzer could guess a proof, so in
 * JUNK the byte 1 stands for it, 2 for all but its last character, and 3 for TIME.
 */
#include "fields.h"

#include "transport/http/signature.h"

#define NOW_S 1800000000
#define SECRET "Fuzz-Secret!"
#define OTHER_SECRET "Other-Secret!"

enum covers {
    COVERS_NOTHING, /* the proof is the secret itself */
    COVERS_BODY,
    COVERS_STANDARD,
    COVERS_STRIPE,
    COVERS_SLACK,
};

static const struct scheme {
    const char *verify;
    const char *header; /* NULL if there is no proof */
    const char *prefix;
    enum covers covers;
    GChecksumType hash;
    enum encoding encoding;
    const char *separator;
    const char *time_header;
    const char *id_header;
} schemes[] = {
    {"standard", "Webhook-Signature", "v1,", COVERS_STANDARD, G_CHECKSUM_SHA256, ENCODING_BASE64,
     " ", "Webhook-Timestamp", "Webhook-Id"},
    {"standard", "svix-signature", "v1,", COVERS_STANDARD, G_CHECKSUM_SHA256, ENCODING_BASE64, " ",
     "svix-timestamp", "svix-id"},
    {"github", "X-Hub-Signature-256", "sha256=", COVERS_BODY, .hash = G_CHECKSUM_SHA256},
    {"stripe", "Stripe-Signature", "v1=", COVERS_STRIPE, G_CHECKSUM_SHA256, .separator = ","},
    {"shopify", "X-Shopify-Hmac-Sha256", "", COVERS_BODY, G_CHECKSUM_SHA256,
     .encoding = ENCODING_BASE64},
    {"slack", "X-Slack-Signature", "v0=", COVERS_SLACK, G_CHECKSUM_SHA256,
     .time_header = "X-Slack-Request-Timestamp"},
    {"hmac&header=X-Sign&prefix=sha1%3D&hash=sha1", "X-Sign", "sha1=", COVERS_BODY,
     .hash = G_CHECKSUM_SHA1},
    {"hmac&header=X-Sign&hash=sha512&encoding=base64", "X-Sign", "", COVERS_BODY, G_CHECKSUM_SHA512,
     .encoding = ENCODING_BASE64},
    {"token", "Authorization", .prefix = "Bearer "},
    {"token&header=X-Gitlab-Token", "X-Gitlab-Token", .prefix = ""},
    {.verify = "none"},
};

struct parts {
    const char *id;
    const char *time;
    struct span body;
};

static struct sender senders[G_N_ELEMENTS(schemes)];
static GPtrArray *keys[G_N_ELEMENTS(schemes)];

/* The error for a missing `verify` lists the table's rows. */
static void check_every_row_has_a_scheme(void)
{
    g_auto(url_t) url = {0};
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) names = NULL;
    struct sender sender;

    g_assert_true(url_parse(&url, "webhook://127.0.0.1:1/", NULL));
    g_assert_false(sender_from_url(&sender, &url, &error));
    names = g_strsplit(g_strrstr(error->message, "one of ") + strlen("one of "), ", ", -1);
    for (char **name = names; *name; name++) {
        bool is_covered = false;

        for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++)
            is_covered |= g_str_equal(senders[i].name, *name);
        g_assert_true(is_covered);
    }
}

/* The receiver has two secrets, as during a rotation, and the sender's is the second. */
static void set_up(void)
{
    static url_t urls[G_N_ELEMENTS(schemes)];

    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        g_autofree char *text =
            g_strconcat("webhook://127.0.0.1:1/?verify=", schemes[i].verify, NULL);
        bool is_standard = schemes[i].covers == COVERS_STANDARD;

        keys[i] = signature_keys_new();
        g_assert_true(url_parse(&urls[i], text, NULL));
        g_assert_true(sender_from_url(&senders[i], &urls[i], NULL));
        g_assert_true(signature_add_keys(keys[i], &senders[i], "\n(never sent)", NULL));
        g_assert_true(signature_add_keys(keys[i], &senders[i],
                                         is_standard ? "whsec_RnV6ei1TZWNyZXQh" : SECRET, NULL));
    }
    check_every_row_has_a_scheme();
}

static bool has_time(const struct scheme *scheme)
{
    return scheme->covers > COVERS_BODY;
}

static char *prove(const struct scheme *scheme, const char *secret, struct parts parts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GHmac) hmac = NULL;
    guint8 digest[64];
    gsize length = sizeof digest;

    if (scheme->covers == COVERS_NOTHING)
        return g_strdup(secret);
    if (scheme->covers == COVERS_STANDARD)
        g_string_printf(text, "%s.%s.", parts.id, parts.time);
    else if (scheme->covers == COVERS_STRIPE)
        g_string_printf(text, "%s.", parts.time);
    else if (scheme->covers == COVERS_SLACK)
        g_string_printf(text, "v0:%s:", parts.time);
    span_append(text, parts.body);
    hmac = g_hmac_new(scheme->hash, (const guchar *)secret, strlen(secret));
    g_hmac_update(hmac, (const guchar *)text->str, (gssize)text->len);
    if (scheme->encoding == ENCODING_HEX)
        return g_strdup(g_hmac_get_string(hmac));
    g_hmac_get_digest(hmac, digest, &length);
    return g_base64_encode(digest, length);
}

static void add_header(struct request *request, const char *name, const char *value)
{
    struct request_header header = {name, span_of(value)};

    if (name)
        g_array_append_val(request->headers, header);
}

/* What is accepted in the end must not have been refused for its headers. */
static bool accepts(size_t row, const char *header, struct parts parts)
{
    g_autoptr(GArray) headers = g_array_new(false, false, sizeof(struct request_header));
    g_autoptr(GString) body = g_string_new_len(parts.body.data, (gssize)parts.body.length);
    g_autoptr(GError) error = NULL;
    struct request request = {"POST", "/", headers, NULL};
    bool may_be_accepted;
    bool is_accepted;

    add_header(&request, schemes[row].header ? schemes[row].header : "X-Junk", header);
    add_header(&request, schemes[row].time_header, parts.time);
    add_header(&request, schemes[row].id_header, parts.id);
    may_be_accepted = signature_check(&senders[row], keys[row], &request, NOW_S, NULL);
    request.body = body;
    is_accepted = signature_check(&senders[row], keys[row], &request, NOW_S, &error);
    g_assert_true(may_be_accepted || !is_accepted);
    if (!is_accepted)
        g_assert_null(strstr(error->message, SECRET));
    return fuzz_explained(is_accepted, &error, INBOX_ERROR_DATA);
}

static void check_any_header(size_t row, const char *junk, struct parts parts)
{
    const struct scheme *scheme = &schemes[row];
    bool is_hex = scheme->covers != COVERS_NOTHING && scheme->encoding == ENCODING_HEX;
    g_autofree char *proof = prove(scheme, SECRET, parts);
    g_autoptr(GString) header = g_string_new(NULL);

    for (const char *at = junk; *at && header->len < 8192; at++) {
        if (*at == 1 || *at == 2)
            g_string_append_len(header, proof, (gssize)strlen(proof) - (*at == 2));
        else if (*at == 3)
            g_string_append(header, parts.time);
        else
            g_string_append_c(header, *at);
    }
    if (!accepts(row, header->str, parts))
        return;
    g_assert_nonnull(strstr(is_hex ? g_string_ascii_down(header)->str : header->str, proof));
    if (has_time(scheme))
        g_assert_cmpuint(g_ascii_strtoull(parts.time, NULL, 10) - (NOW_S - 300), <=, 600);
}

/* Whether a proof made for `made` passes, among the junk, in a request that has `sent`. */
static bool passes(size_t row, const char *junk, const char *secret, struct parts made,
                   struct parts sent)
{
    const struct scheme *scheme = &schemes[row];
    g_autofree char *proof = prove(scheme, secret, made);
    g_autoptr(GString) header = g_string_new(NULL);

    if (scheme->covers == COVERS_STRIPE)
        g_string_printf(header, "t=%s,", sent.time);
    if (scheme->separator)
        g_string_append_printf(header, "%s%s", junk, scheme->separator);
    g_string_append_printf(header, "%s%s", scheme->prefix, proof);
    if (scheme->separator)
        g_string_append_printf(header, "%s%s", scheme->separator, junk);
    return accepts(row, header->str, sent);
}

static void check_sound_header(size_t row, const char *junk, struct parts given, int skew_s)
{
    const struct scheme *scheme = &schemes[row];
    g_autofree char *time = g_strdup_printf("%d", NOW_S + skew_s);
    g_autofree char *next_time = g_strdup_printf("%d", NOW_S + skew_s + 1);
    g_autofree char *id = g_strconcat("m", given.id, NULL);
    struct parts parts = {id, time, given.body};
    struct parts cut = {id, time, {given.body.data, MAX(given.body.length, 1) - 1}};

    g_assert_true(passes(row, junk, SECRET, parts, parts) ==
                  (!has_time(scheme) || ABS(skew_s) <= 300));
    g_assert_false(passes(row, junk, OTHER_SECRET, parts, parts));
    if (scheme->covers != COVERS_NOTHING && given.body.length)
        g_assert_false(passes(row, junk, SECRET, parts, cut));
    if (has_time(scheme))
        g_assert_false(passes(row, junk, SECRET, parts, (struct parts){id, next_time, given.body}));
    if (scheme->id_header)
        g_assert_false(passes(row, junk, SECRET, parts, (struct parts){"x", time, given.body}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int skews_s[] = {0, -300, 300, -301, 301, 17, -86400};
    g_autoptr(GStringChunk) arena = g_string_chunk_new(256);
    struct span rest = fuzz_span(data, size);
    const char *junk = fuzz_field(&rest, arena);
    struct parts parts;

    parts.id = fuzz_field(&rest, arena);
    parts.time = fuzz_field(&rest, arena);
    parts.body = rest;
    if (!keys[0])
        set_up();
    for (size_t row = 0; row < G_N_ELEMENTS(schemes); row++) {
        if (!schemes[row].header) {
            g_assert_true(accepts(row, junk, parts));
            continue;
        }
        check_any_header(row, junk, parts);
        check_sound_header(row, junk, parts, skews_s[size % G_N_ELEMENTS(skews_s)]);
    }
    return 0;
}
