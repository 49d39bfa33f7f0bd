#include "transport/http/signature.h"

#include "base/text.h"

#define KEY_MARK "whsec_"
#define LONGEST_DIGEST 64
#define LONGEST_TIME 12

#define refuse(error, ...) error_set(error, INBOX_ERROR_DATA, __VA_ARGS__)

GPtrArray *signature_keys_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

/* Some senders show their keys without the padding. */
static GBytes *decode_key(const char *base64)
{
    g_autofree char *padded = g_strdup_printf("%s%.*s", base64, (int)(-strlen(base64) % 4), "===");
    struct span key = span_of(padded);

    return text_decode_base64(&key) && key.length ? g_bytes_new(key.data, key.length) : NULL;
}

/* With no whsec_, some senders still mean base64, and others the secret itself. */
bool signature_add_keys(GPtrArray *keys, const struct sender *sender, const char *secret,
                        GError **error)
{
    const char *unversioned = secret + (g_str_has_prefix(secret, "v1," KEY_MARK) ? 3 : 0);
    bool is_marked = sender->has_base64_key && g_str_has_prefix(unversioned, KEY_MARK);
    GBytes *decoded = NULL;

    if (sender->has_base64_key)
        decoded = decode_key(is_marked ? unversioned + strlen(KEY_MARK) : secret);
    if (decoded)
        g_ptr_array_add(keys, decoded);
    if (!is_marked)
        g_ptr_array_add(keys, g_bytes_new(secret, strlen(secret)));
    return decoded || !is_marked ||
           error_set(error, INBOX_ERROR_SETUP, "what follows " KEY_MARK " is not base64");
}

static struct span span_of_key(GBytes *key)
{
    return (struct span){g_bytes_get_data(key, NULL), g_bytes_get_size(key)};
}

static void add_signed(GHmac *hmac, struct span bytes)
{
    if (bytes.length)
        g_hmac_update(hmac, (const guchar *)bytes.data, (gssize)bytes.length);
}

char *signature_make(const struct sender *sender, GBytes *key, const struct signed_parts *parts)
{
    GHmac *hmac = g_hmac_new(sender->hash, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    guint8 digest[LONGEST_DIGEST];
    gsize length = sizeof digest;
    char *text;

    for (const char *at = sender->signed_before; at && *at; at++) {
        if (*at == '%')
            add_signed(hmac, *++at == 'i' ? parts->id : parts->time);
        else
            add_signed(hmac, (struct span){at, 1});
    }
    add_signed(hmac, parts->body);
    if (sender->encoding == ENCODING_HEX) {
        text = g_strdup(g_hmac_get_string(hmac));
    } else {
        g_hmac_get_digest(hmac, digest, &length);
        text = g_base64_encode(digest, length);
    }
    g_hmac_unref(hmac);
    return text;
}

/* Take entries off `*list` until one has the prefix, and give what follows that. */
static bool next_entry(const struct sender *sender, struct span *list, const char *prefix,
                       struct span *rest)
{
    size_t skip = prefix ? strlen(prefix) : 0;

    while (list->length) {
        const char *end = list->data + list->length;
        const char *separator =
            sender->separator ? memchr(list->data, *sender->separator, list->length) : NULL;
        struct span entry = scan_trim(span_between(list->data, separator ? separator : end));

        *list = span_between(separator ? separator + 1 : end, end);
        if (entry.length > skip && (!skip || span_begins_like(entry, prefix))) {
            *rest = scan_trim((struct span){entry.data + skip, entry.length - skip});
            return true;
        }
    }
    return false;
}

static bool has_entry(const struct sender *sender, struct span list, struct span wanted)
{
    bool is_hex = sender->proof == PROOF_HMAC && sender->encoding == ENCODING_HEX;
    struct span given;

    while (next_entry(sender, &list, sender->prefix, &given)) {
        g_autofree char *lower = is_hex ? g_ascii_strdown(given.data, (gssize)given.length) : NULL;

        if (text_is_secret(lower ? (struct span){lower, given.length} : given, wanted))
            return true;
    }
    return false;
}

static bool check_time(const struct sender *sender, const struct request *request, int64_t now_s,
                       struct span *time, GError **error)
{
    struct span list = request_either(request, sender->proof_header);
    int64_t then_s = 0;
    size_t digits = 0;

    *time = request_either(request, sender->time_header);
    if (!sender->time_header[0] && !sender->time_prefix)
        return true;
    if (sender->time_prefix)
        next_entry(sender, &list, sender->time_prefix, time);
    while (digits < MIN(time->length, LONGEST_TIME) && g_ascii_isdigit(time->data[digits]))
        then_s = then_s * 10 + (time->data[digits++] - '0');
    if (!digits || digits < time->length)
        return refuse(error, "it has no valid timestamp in %s",
                      sender->time_prefix ? sender->proof_header[0] : sender->time_header[0]);
    return ABS(now_s - then_s) <= SIGNATURE_TOLERANCE_S ||
           refuse(
               error,
               "its timestamp is %" G_GINT64_FORMAT "s %s this host's clock, and the limit is %ds",
               ABS(now_s - then_s), then_s < now_s ? "behind" : "ahead of", SIGNATURE_TOLERANCE_S);
}

static bool check_hmac(const struct sender *sender, const GPtrArray *keys,
                       const struct request *request, int64_t now_s, GError **error)
{
    struct signed_parts parts = {.id = request_either(request, sender->id_header)};

    if (!parts.id.length && !sender->id_member && sender_signs_id(sender))
        return refuse(error, "it has no header %s", sender->id_header[0]);
    if (!check_time(sender, request, now_s, &parts.time, error))
        return false;
    if (!request->body)
        return true;
    parts.body = span_of_string(request->body);
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *wanted = signature_make(sender, keys->pdata[i], &parts);

        if (has_entry(sender, request_either(request, sender->proof_header), span_of(wanted)))
            return true;
    }
    return refuse(error, "its signature was made with another secret, or for another body");
}

bool signature_check(const struct sender *sender, const GPtrArray *keys,
                     const struct request *request, int64_t now_s, GError **error)
{
    struct span list = request_either(request, sender->proof_header);
    struct span rest = list;
    struct span first;

    /* Loopback keeps out other hosts, but not a web page in a browser on this host. */
    if (sender->proof == PROOF_NONE)
        return !request_header(request, "Origin").data ||
               refuse(error, "it comes from a web page, which verify=none does not allow");
    if (!list.data)
        return refuse(error, "it has no header %s", sender->proof_header[0]);
    if (!next_entry(sender, &rest, sender->prefix, &first))
        return refuse(error, "its header %s has nothing after '%s'", sender->proof_header[0],
                      sender->prefix ? sender->prefix : ":");
    if (sender->proof == PROOF_HMAC)
        return check_hmac(sender, keys, request, now_s, error);
    for (guint i = 0; i < keys->len; i++) {
        if (has_entry(sender, list, span_of_key(keys->pdata[i])))
            return true;
    }
    return refuse(error, "its token does not match the secret");
}
