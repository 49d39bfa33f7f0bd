#include "transport/sqs/provider.h"

#include "transport/sqs/refusal.h"
#include "transport/sqs/xml.h"

#include <arpa/inet.h>
#include <curl/curl.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

static bool is_local_host(const char *host)
{
    static const char *const names[] = {"localhost",      "[::1]",          "169.254.170.2",
                                        "169.254.170.23", "[fd00:ec2::23]", NULL};
    struct in_addr address;

    return g_strv_contains(names, host) || (inet_pton(AF_INET, host, &address) == 1 &&
                                            ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* libcurl takes the URL apart, so the host that is checked is the one that it will contact. */
bool provider_is_container_url(const char *url)
{
    g_autoptr(CURLU) parts = curl_url();
    char *host = NULL;
    bool is_allowed = !curl_url_set(parts, CURLUPART_URL, url, 0) &&
                      !curl_url_get(parts, CURLUPART_HOST, &host, 0) &&
                      (g_str_has_prefix(url, "https://") ||
                       (g_str_has_prefix(url, "http://") && is_local_host(host)));

    curl_free(host);
    return is_allowed;
}

static bool read_expiry(struct credential *credential, const char *text, GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, utc) : NULL;

    if (!time)
        return error_set(error, INBOX_ERROR_SETUP,
                         "its Expiration is not a time such as 2030-01-31T09:00:00Z");
    credential->expires_us = MAX(g_date_time_to_unix(time) * G_USEC_PER_SEC, 1);
    return true;
}

static bool check_part(const char *text, const char *name, GError **error)
{
    return credential_is_word(text) ||
           error_set(error, INBOX_ERROR_SETUP, "its %s is missing, or is not one word of ASCII",
                     name);
}

static bool read_keys(struct credential *credential, const char *id, const char *secret,
                      const char *token, GError **error)
{
    const char *parts[] = {id, secret, token && *token ? token : NULL, NULL};

    credential->parts = g_strdupv((char **)parts);
    return check_part(id, "AccessKeyId", error) && check_part(secret, "SecretAccessKey", error) &&
           (!parts[KEY_PART_TOKEN] || check_part(token, "session token", error));
}

static const char *member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static bool read_json(struct credential *credential, const json_t *object, const char *token_name,
                      GError **error)
{
    const json_t *expiry = json_object_get(object, "Expiration");

    if (!json_is_object(object))
        return error_set(error, INBOX_ERROR_SETUP, "its answer is not a JSON object");
    return read_keys(credential, member(object, "AccessKeyId"), member(object, "SecretAccessKey"),
                     member(object, token_name), error) &&
           (!expiry || json_is_null(expiry) ||
            read_expiry(credential, json_string_value(expiry), error));
}

static bool ask_process(void *data, const _Atomic int64_t *deadline_ms,
                        struct credential *credential, GError **error)
{
    const struct provider *provider = data;
    g_autofree char *text = credential_run_command(provider->command, deadline_ms, error);
    g_autoptr(json_t) object = text ? json_loads(text, 0, NULL) : NULL;

    if (json_is_object(object) && json_integer_value(json_object_get(object, "Version")) != 1)
        return error_set(error, INBOX_ERROR_SETUP, "its output must have \"Version\": 1");
    return text && read_json(credential, object, "SessionToken", error);
}

static size_t keep_answer(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *answer)
{
    return g_string_append_len(answer, bytes, (gssize)count)->len > CREDENTIAL_MAX_BYTES ? 0
                                                                                         : count;
}

static int is_overdue(void *deadline_ms, G_GNUC_UNUSED curl_off_t to_receive,
                      G_GNUC_UNUSED curl_off_t received, G_GNUC_UNUSED curl_off_t to_send,
                      G_GNUC_UNUSED curl_off_t sent)
{
    return clock_ms() >= *(const _Atomic int64_t *)deadline_ms;
}

/* The body of the answer, whatever its status. Redirects are not followed. */
static char *perform(CURL *easy, const char *url, const _Atomic int64_t *deadline_ms, long *status,
                     GError **error)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    const char *authorities = g_getenv("AWS_CA_BUNDLE");
    char problem[CURL_ERROR_SIZE] = "";
    CURLcode code;

    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)LINK_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, is_overdue);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, deadline_ms);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, answer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, problem);
    if (authorities && *authorities)
        curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
    code = curl_easy_perform(easy);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, status);
    if (code == CURLE_OK)
        return g_strdup(answer->str);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        error_set(error, INBOX_ERROR_UNAVAILABLE, "it did not answer in time");
    else if (answer->len > CREDENTIAL_MAX_BYTES)
        error_set(error, INBOX_ERROR_SETUP, "its answer is too long to be credentials");
    else
        error_set(error, refusal_of_transfer(code), "%s",
                  *problem ? problem : curl_easy_strerror(code));
    return NULL;
}

static bool report_status(long status, bool may_pass, const char *code, const char *message,
                          GError **error)
{
    enum inbox_error kind = may_pass ? INBOX_ERROR_IO : INBOX_ERROR_SETUP;

    if (refusal_is_passing(status, refusal_of(code, message)))
        kind = INBOX_ERROR_UNAVAILABLE;
    return error_set(error, kind, "it answered HTTP %ld%s%s%s%.*s", status, *code ? ": " : "", code,
                     *message ? ": " : "", (int)strcspn(message, "\r\n"), message);
}

static bool authorize(const struct provider *provider, struct curl_slist **headers, GError **error)
{
    g_autofree char *token = provider->token_file
                                 ? credential_read_file(provider->token_file, error)
                                 : g_strdup(provider->token);
    g_autofree char *header = NULL;

    if (!token)
        return !provider->token_file;
    if (strpbrk(token, "\r\n"))
        return error_set(error, INBOX_ERROR_SETUP,
                         "the authorization token has a line break in it");
    header = g_strconcat("Authorization: ", token, NULL);
    *headers = curl_slist_append(NULL, header);
    return true;
}

static bool ask_container(void *data, const _Atomic int64_t *deadline_ms,
                          struct credential *credential, GError **error)
{
    const struct provider *provider = data;
    g_autoptr(CURL) easy = curl_easy_init();
    struct curl_slist *headers = NULL;
    g_autofree char *answer = NULL;
    g_autoptr(json_t) object = NULL;
    const char *message;
    long status;

    if (!authorize(provider, &headers, error))
        return false;
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    /* A proxy would read the keys, and could not reach this host's agent anyway. */
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    answer = perform(easy, provider->url, deadline_ms, &status, error);
    curl_slist_free_all(headers);
    if (!answer)
        return false;
    object = json_loads(answer, 0, NULL);
    if (status == 200)
        return read_json(credential, object, "Token", error);
    message = member(object, "message");
    return report_status(status, status != 401 && status != 403, "", message ? message : "", error);
}

static char *build_sts_form(const struct provider *provider, const char *token)
{
    const char *const fields[][2] = {{"RoleArn", provider->role},
                                     {"RoleSessionName", provider->session},
                                     {"WebIdentityToken", token}};
    GString *form = g_string_new("Action=AssumeRoleWithWebIdentity&Version=2011-06-15");

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_string_append_printf(form, "&%s=", fields[i][0]);
        g_string_append_uri_escaped(form, fields[i][1], NULL, false);
    }
    return g_string_free(form, false);
}

static bool read_xml(struct credential *credential, const char *xml, GError **error)
{
    g_autofree char *id = xml_text(xml, "AccessKeyId");
    g_autofree char *secret = xml_text(xml, "SecretAccessKey");
    g_autofree char *token = xml_text(xml, "SessionToken");
    g_autofree char *expiry = xml_text(xml, "Expiration");

    return read_keys(credential, id, secret, token, error) &&
           read_expiry(credential, expiry, error);
}

/*
 * Some refusals may be temporary: the token's file is rotated, and STS calls a token invalid when
 * it cannot reach the token's issuer.
 */
static bool report_sts_refusal(long status, const char *xml, const char *token, GError **error)
{
    static const char *const passing[] = {"ExpiredTokenException", "IDPCommunicationError",
                                          "InvalidIdentityToken", NULL};
    g_autofree char *code = xml_text(xml, "Code");
    g_autofree char *message = xml_text(xml, "Message");

    return report_status(status, g_strv_contains(passing, code), code,
                         strstr(message, token) ? "" : message, error);
}

static bool ask_sts(void *data, const _Atomic int64_t *deadline_ms, struct credential *credential,
                    GError **error)
{
    const struct provider *provider = data;
    g_autofree char *token = credential_read_file(provider->token_file, error);
    g_autoptr(CURL) easy = curl_easy_init();
    g_autofree char *form = NULL;
    g_autofree char *answer = NULL;
    long status;

    if (!token)
        return false;
    form = build_sts_form(provider, token);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, form);
    answer = perform(easy, provider->url, deadline_ms, &status, error);
    return answer && (status == 200 ? read_xml(credential, answer, error)
                                    : report_sts_refusal(status, answer, token, error));
}

struct issuer provider_as_issuer(struct provider *provider)
{
    static const struct issuer issuers[] = {
        [PROVIDER_PROCESS] = {.name = "credential_process", .fetch = ask_process},
        [PROVIDER_CONTAINER] = {.name = "the container's endpoint", .fetch = ask_container},
        [PROVIDER_WEB_IDENTITY] = {.name = "STS for the web identity", .fetch = ask_sts},
    };
    struct issuer issuer = issuers[provider->kind];

    curl_global_init(CURL_GLOBAL_DEFAULT); /* before two threads can race to do it */
    issuer.data = provider;
    issuer.free_data = (GDestroyNotify)provider_free;
    return issuer;
}

void provider_free(struct provider *provider)
{
    g_strfreev(provider->command);
    g_free(provider->url);
    g_free(provider->token_file);
    g_free(provider->token);
    g_free(provider->role);
    g_free(provider->session);
    g_free(provider);
}
