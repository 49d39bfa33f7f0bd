/* The parts of the credential are the token, and then the name and value of each SASL extension. */
#include "transport/kafka/token.h"

#define PERIOD_WITHOUT_EXPIRY_MS ((int64_t)5 * 60 * 1000)
#define DAY_MS ((int64_t)24 * 3600 * 1000)

/* Some issuers give a number as a string. False if it is neither, or is negative. */
static bool read_seconds(const json_t *value, int64_t *us)
{
    double seconds = json_number_value(value);
    int64_t whole = 0;

    if (json_is_string(value) &&
        g_ascii_string_to_signed(json_string_value(value), 10, 0, G_MAXINT64, &whole, NULL))
        seconds = (double)whole;
    else if (!json_is_number(value) || seconds < 0)
        return false;
    *us = (int64_t)CLAMP(seconds * G_USEC_PER_SEC, 1, 1e18);
    return true;
}

/* The claim "exp" of a JWT, which is not verified. 0 for any other token. */
static int64_t expiry_of_jwt(const char *token)
{
    g_auto(GStrv) sections = g_strsplit(token, ".", -1);
    g_autofree char *base64 = NULL;
    g_autoptr(json_t) claims = NULL;
    int64_t expires_us = 0;
    gsize length;

    if (g_strv_length(sections) != 3)
        return 0;
    base64 = g_strconcat(sections[1], "===", NULL);
    base64[(strlen(sections[1]) + 3) / 4 * 4] = '\0';
    if (!*base64)
        return 0;
    g_base64_decode_inplace(g_strdelimit(g_strdelimit(base64, "-", '+'), "_", '/'), &length);
    claims = json_loadb(base64, length, JSON_DECODE_INT_AS_REAL, NULL);
    read_seconds(json_object_get(claims, "exp"), &expires_us);
    return expires_us;
}

static bool read_lifetime(struct credential *credential, const json_t *lifetime, GError **error)
{
    int64_t us;

    if (!lifetime || json_is_null(lifetime))
        return true;
    if (!read_seconds(lifetime, &us))
        return error_set(error, INBOX_ERROR_SETUP, "its expires_in is not a number of seconds");
    us += g_get_real_time();
    credential->expires_us = credential->expires_us ? MIN(credential->expires_us, us) : us;
    return true;
}

/* These are the rules of RFC 7628, without its line breaks. */
static bool add_extensions(GStrvBuilder *parts, json_t *extensions, GError **error)
{
    bool is_valid = !extensions || json_is_null(extensions) || json_is_object(extensions);
    const char *name;
    json_t *value;

    json_object_foreach (extensions, name, value) {
        is_valid = is_valid && json_is_string(value) &&
                   g_regex_match_simple("\\A(?!auth\\z)[A-Za-z]+\\z", name, G_REGEX_RAW, 0) &&
                   g_regex_match_simple("\\A[ -~]+\\z", json_string_value(value), G_REGEX_RAW, 0);
        if (is_valid)
            g_strv_builder_add_many(parts, name, json_string_value(value), NULL);
    }
    return is_valid || error_set(error, INBOX_ERROR_SETUP,
                                 "its extensions must be an object of ASCII strings, whose names "
                                 "consist of letters and are not 'auth'");
}

static bool read_output(struct credential *credential, const char *text, GError **error)
{
    g_autoptr(json_t) object = json_loads(text, 0, NULL);
    const char *token =
        *text == '{' ? json_string_value(json_object_get(object, "access_token")) : text;
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();

    /* `curl -s | jq -r .access_token` prints nothing or null and exits 0 if the issuer is down. */
    if (!token || !*token || g_str_equal(token, "null"))
        return error_set(error, INBOX_ERROR_IO,
                         "it printed neither a token nor a JSON object with an access_token");
    if (!credential_is_word(token) || *token == '"')
        return error_set(error, INBOX_ERROR_SETUP,
                         "it must print the token alone, with no quotes, spaces or other lines");
    g_strv_builder_add(parts, token);
    if (!add_extensions(parts, json_object_get(object, "extensions"), error))
        return false;
    credential->parts = g_strv_builder_end(parts);
    credential->expires_us = expiry_of_jwt(token);
    return read_lifetime(credential, json_object_get(object, "expires_in"), error);
}

static bool fetch(void *argv, const _Atomic int64_t *deadline_ms, struct credential *credential,
                  GError **error)
{
    g_autofree char *text = credential_run_command(argv, deadline_ms, error);

    return text && read_output(credential, text, error);
}

bool token_use_command(const char *command, GError **error)
{
    char **argv = credential_parse_command(command, error);

    g_prefix_error(error, "the URL's token_command: ");
    if (argv)
        renewal_use((struct issuer){"token_command", fetch, argv, (GDestroyNotify)g_strfreev,
                                    PERIOD_WITHOUT_EXPIRY_MS});
    return argv;
}

/* librdkafka uses the expiry only to ask for the next token, which we supply on our own. */
bool token_hand_over(rd_kafka_t *kafka, GError **error)
{
    char **parts = renewal_parts();
    char cause[256];

    return !rd_kafka_oauthbearer_set_token(kafka, parts[0], g_get_real_time() / 1000 + DAY_MS,
                                           "inbox-kafka", (const char **)parts + 1,
                                           g_strv_length(parts + 1), cause, sizeof cause) ||
           error_set(error, INBOX_ERROR_SETUP, "Kafka: %s", cause);
}
