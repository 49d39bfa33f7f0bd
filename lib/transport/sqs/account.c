#include "transport/sqs/account.h"

#include "transport/sqs/profile.h"

#include <string.h>

#define ECS_AGENT "http://169.254.170.2"

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static bool report_missing(const struct profile *profile, const char *what, const char *hint,
                           GError **error)
{
    if (profile->unreadable)
        return error_set(error, INBOX_ERROR_IO, "no AWS %s: %s", what,
                         profile->unreadable->message);
    return error_set(error, INBOX_ERROR_SETUP, "no AWS %s: %s", what, hint);
}

/* These go into HTTP headers, and an environment file saved with CRLF leaves a \r on each. */
static bool check_word(char *word, const char *name, GError **error)
{
    return !word || !strpbrk(g_strstrip(word), " \t\r\n") ||
           error_set(error, INBOX_ERROR_SETUP, "the AWS %s has a space or a line break in it",
                     name);
}

static char *regional_endpoint(const char *service, const char *region)
{
    return g_strdup_printf("https://%s.%s.amazonaws.com%s/", service, region,
                           g_str_has_prefix(region, "cn-") ? ".cn" : "");
}

static char *trimmed(char *text)
{
    return text ? g_strstrip(text) : NULL;
}

static struct provider *add_provider(struct account *account, enum provider_kind kind)
{
    account->provider = g_new0(struct provider, 1);
    account->provider->kind = kind;
    return account->provider;
}

/* A profile that the URL names outranks the credentials of the environment. */
static const char *unless_outranked(const struct url *url, const char *variable)
{
    return url_text(url, "profile") ? NULL : profile_variable(variable);
}

/* STS's URL stays NULL unless it is overridden, since the region is not yet known. */
static bool use_web_identity(struct account *account, const struct url *url,
                             const struct profile *profile, GError **error)
{
    struct provider *provider = add_provider(account, PROVIDER_WEB_IDENTITY);
    const char *endpoint =
        either(profile_variable("AWS_ENDPOINT_URL_STS"), profile_variable("AWS_ENDPOINT_URL"));

    provider->token_file = trimmed(profile_choose(
        profile, unless_outranked(url, "AWS_WEB_IDENTITY_TOKEN_FILE"), "web_identity_token_file"));
    provider->role =
        trimmed(profile_choose(profile, unless_outranked(url, "AWS_ROLE_ARN"), "role_arn"));
    provider->session = trimmed(profile_choose(
        profile, unless_outranked(url, "AWS_ROLE_SESSION_NAME"), "role_session_name"));
    provider->url = profile_choose(profile, endpoint, "endpoint_url");
    if (!provider->session)
        provider->session =
            g_strdup_printf("inbox-sqs-%" G_GINT64_FORMAT, g_get_real_time() / G_USEC_PER_SEC);
    if (!provider->role)
        return error_set(error, INBOX_ERROR_SETUP,
                         "a web identity needs a role: set AWS_ROLE_ARN, or role_arn in the "
                         "profile '%s'",
                         profile->name);
    return check_word(provider->url, "STS endpoint", error);
}

static bool use_process(struct account *account, const struct profile *profile, GError **error)
{
    struct provider *provider = add_provider(account, PROVIDER_PROCESS);
    g_autofree char *command = profile_choose(profile, NULL, "credential_process");

    provider->command = credential_parse_command(command, error);
    g_prefix_error(error, "the credential_process of the profile '%s': ", profile->name);
    return provider->command;
}

static bool use_container(struct account *account, GError **error)
{
    struct provider *provider = add_provider(account, PROVIDER_CONTAINER);
    const char *path = profile_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");

    provider->url =
        trimmed(path ? g_strconcat(ECS_AGENT, path, NULL)
                     : g_strdup(profile_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")));
    provider->token_file =
        trimmed(g_strdup(profile_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")));
    provider->token = trimmed(g_strdup(profile_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")));
    if (path && *path != '/')
        return error_set(error, INBOX_ERROR_SETUP,
                         "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must begin with a slash");
    return provider_is_container_url(provider->url) ||
           error_set(error, INBOX_ERROR_SETUP,
                     "the URI of the container's credentials must be https://; http:// is allowed "
                     "only for a loopback address or the ECS or EKS agent");
}

static bool use_keys(struct account *account, const struct profile *profile, GError **error)
{
    g_autofree char *hint = g_strdup_printf(
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put keys or a credential_process in "
        "the profile '%s' (the metadata service of an EC2 instance is not supported)",
        profile->name);

    if (!account->key_id || !account->secret)
        return report_missing(profile, "credentials", hint, error);
    return check_word(account->key_id, "key id", error) &&
           check_word(account->secret, "secret", error) &&
           check_word(account->token, "session token", error);
}

/* Skipping such a profile would mean signing requests with some other identity. */
static bool refuse_profile(const struct profile *profile, const char *what, GError **error)
{
    g_autofree char *hint =
        g_strdup_printf("the profile '%s' %s, which is not supported; use another profile that has "
                        "credential_process = aws configure export-credentials --profile %s",
                        profile->name, what, profile->name);

    return report_missing(profile, "credentials", hint, error);
}

static bool is_in_container(void)
{
    return profile_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           profile_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

/* The order is that of AWS's command line. */
static bool find_temporary_or_saved(struct account *account, const struct url *url,
                                    const struct profile *profile, GError **error)
{
    bool has_identity = profile_has(profile, "web_identity_token_file");

    if (profile_has(profile, "role_arn") && !has_identity)
        return refuse_profile(profile, "assumes a role with other credentials", error);
    if (has_identity || unless_outranked(url, "AWS_WEB_IDENTITY_TOKEN_FILE"))
        return use_web_identity(account, url, profile, error);
    if (profile_has(profile, "credential_process") &&
        !g_key_file_has_key(profile->credentials, profile->name, "aws_access_key_id", NULL))
        return use_process(account, profile, error);
    account->key_id = profile_choose(profile, NULL, "aws_access_key_id");
    account->secret = profile_choose(profile, NULL, "aws_secret_access_key");
    account->token = profile_choose(profile, NULL, "aws_session_token");
    if (account->key_id || (profile->is_named && profile->unreadable))
        return use_keys(account, profile, error);
    if (profile_has(profile, "sso_session") || profile_has(profile, "sso_start_url") ||
        profile_has(profile, "login_session"))
        return refuse_profile(profile, "signs in through a browser", error);
    return is_in_container() ? use_container(account, error) : use_keys(account, profile, error);
}

static bool find_keys(struct account *account, const struct url *url, const struct profile *profile,
                      GError **error)
{
    if (url->user) {
        account->key_id = g_strdup(url->user);
        account->secret = g_strdup(url->password);
    } else if (unless_outranked(url, "AWS_ACCESS_KEY_ID")) {
        account->key_id = g_strdup(profile_variable("AWS_ACCESS_KEY_ID"));
        account->secret = g_strdup(profile_variable("AWS_SECRET_ACCESS_KEY"));
        account->token = g_strdup(profile_variable("AWS_SESSION_TOKEN"));
    } else {
        return find_temporary_or_saved(account, url, profile, error);
    }
    return use_keys(account, profile, error);
}

/* The region in a host name such as sqs.eu-west-1.amazonaws.com, or that of a VPC endpoint. */
static char *region_in(const char *host)
{
    g_autoptr(GRegex) regex =
        g_regex_new("(?:^|\\.)sqs(?:-fips)?\\.([a-z]+(?:-[a-z]+)+-\\d+)\\.", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, host, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool find_region(struct account *account, const struct url *url, const char *host,
                        const struct profile *profile, GError **error)
{
    g_autofree char *of_host = host ? region_in(host) : NULL;
    const char *usual =
        either(profile_variable("AWS_REGION"), profile_variable("AWS_DEFAULT_REGION"));

    account->region =
        profile_choose(profile, either(of_host, either(url_text(url, "region"), usual)), "region");
    if (!account->region)
        return report_missing(profile, "region", "set AWS_REGION, or add region=NAME to the URL",
                              error);
    return g_regex_match_simple("^[\\w-]+$", g_strstrip(account->region), G_REGEX_RAW, 0) ||
           error_set(error, INBOX_ERROR_SETUP, "'%s' is not a valid AWS region", account->region);
}

static bool find_endpoint(struct account *account, const struct url *url, const char *host,
                          const struct profile *profile, GError **error)
{
    const char *usual =
        either(profile_variable("AWS_ENDPOINT_URL_SQS"), profile_variable("AWS_ENDPOINT_URL"));

    account->endpoint =
        profile_choose(profile, either(url_text(url, "endpoint"), usual), "endpoint_url");
    if (account->endpoint)
        return check_word(account->endpoint, "endpoint", error);
    account->endpoint =
        host ? g_strdup_printf("https://%s/", host) : regional_endpoint("sqs", account->region);
    return true;
}

bool account_load(struct account *account, const struct url *url, const char *host, GError **error)
{
    g_auto(profile_t) profile = {0};

    if (!profile_load(&profile, url, error) || !find_keys(account, url, &profile, error) ||
        !find_region(account, url, host, &profile, error))
        return false;
    if (account->provider && account->provider->kind == PROVIDER_WEB_IDENTITY &&
        !account->provider->url)
        account->provider->url = regional_endpoint("sts", account->region);
    return find_endpoint(account, url, host, &profile, error);
}

void account_renew(struct account *account, const struct url *url)
{
    g_auto(profile_t) profile = {0};
    struct account fresh = {0};

    if (!profile_load(&profile, url, NULL) || !find_keys(&fresh, url, &profile, NULL) ||
        fresh.provider) {
        account_clear(&fresh);
        return;
    }
    fresh.region = g_steal_pointer(&account->region);
    fresh.endpoint = g_steal_pointer(&account->endpoint);
    account_clear(account);
    *account = fresh;
}

void account_take_keys(struct account *account, char *const *parts)
{
    g_free(account->key_id);
    g_free(account->secret);
    g_free(account->token);
    account->key_id = g_strdup(parts[KEY_PART_ID]);
    account->secret = g_strdup(parts[KEY_PART_SECRET]);
    account->token = g_strdup(parts[KEY_PART_TOKEN]);
}

void account_clear(struct account *account)
{
    g_clear_pointer(&account->provider, provider_free);
    g_free(account->key_id);
    g_free(account->secret);
    g_free(account->token);
    g_free(account->region);
    g_free(account->endpoint);
}
