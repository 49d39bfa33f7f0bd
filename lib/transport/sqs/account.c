#include "transport/sqs/account.h"

#include <string.h>

typedef struct profile {
    const char *name;
    GKeyFile *credentials;
    GKeyFile *config;
    char *config_group;
    GError *unreadable; /* why a file could not be read, which matters only if it is needed */
} profile_t;

static void profile_clear(struct profile *profile)
{
    g_clear_pointer(&profile->credentials, g_key_file_unref);
    g_clear_pointer(&profile->config, g_key_file_unref);
    g_free(profile->config_group);
    g_clear_error(&profile->unreadable);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(profile_t, profile_clear)

static const char *environment(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/* GKeyFile knows neither a byte order mark nor comments that begin with a semicolon. */
static char *strip_foreign_syntax(const char *text)
{
    g_autoptr(GRegex) comments =
        g_regex_new("\\A\xef\xbb\xbf(;.*)?|^[ \t]*;.*|(?<=\\])[ \t]*[#;].*",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);

    return g_regex_replace_literal(comments, text, -1, 0, "", 0, NULL);
}

static bool load_file(struct profile *profile, GKeyFile *file, const char *variable,
                      const char *name, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", name, NULL);
    const char *path = either(environment(variable), usual);
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = NULL;
    g_autofree char *plain = NULL;

    if (!g_file_get_contents(path, &text, NULL, &cause)) {
        if (!profile->unreadable && cause->code != G_FILE_ERROR_NOENT &&
            cause->code != G_FILE_ERROR_NOTDIR)
            profile->unreadable = g_steal_pointer(&cause);
        return true;
    }
    plain = strip_foreign_syntax(text);
    /* GLib's own message would quote the line, which may hold the secret. */
    return g_key_file_load_from_data(file, plain, strlen(plain), G_KEY_FILE_NONE, NULL) ||
           error_set(error, INBOX_ERROR_SETUP,
                     "%s has a line that is no [profile], NAME = VALUE or comment, in UTF-8", path);
}

static char *read_value(GKeyFile *file, const char *group, const char *name)
{
    g_autofree char *value = g_key_file_get_value(file, group, name, NULL);

    return value && *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
}

static char *look_up(const struct profile *profile, const char *name)
{
    char *value = read_value(profile->credentials, profile->name, name);

    return value ? value : read_value(profile->config, profile->config_group, name);
}

static char *choose(const char *given, const struct profile *profile, const char *name)
{
    return given ? g_strdup(given) : look_up(profile, name);
}

static bool load_profile(struct profile *profile, const struct url *url, GError **error)
{
    const char *named = either(url_text(url, "profile"), environment("AWS_PROFILE"));
    const char *name = either(named, "default");

    *profile = (struct profile){
        .name = name,
        .credentials = g_key_file_new(),
        .config = g_key_file_new(),
        .config_group = g_strconcat(g_str_equal(name, "default") ? "" : "profile ", name, NULL),
    };
    if (!load_file(profile, profile->credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials",
                   error) ||
        !load_file(profile, profile->config, "AWS_CONFIG_FILE", "config", error))
        return false;
    return !named || profile->unreadable || g_key_file_has_group(profile->credentials, name) ||
           g_key_file_has_group(profile->config, profile->config_group) ||
           error_set(error, INBOX_ERROR_SETUP, "AWS's files have no profile '%s'", name);
}

static bool report_missing(const struct profile *profile, const char *what, const char *cure,
                           GError **error)
{
    if (profile->unreadable)
        return error_set(error, INBOX_ERROR_IO, "no AWS %s: %s", what,
                         profile->unreadable->message);
    return error_set(error, INBOX_ERROR_SETUP, "no AWS %s: %s", what, cure);
}

/* These go into HTTP headers, and an environment file saved with CRLF leaves a \r on each. */
static bool check_word(char *word, const char *name, GError **error)
{
    return !word || !strpbrk(g_strstrip(word), " \t\r\n") ||
           error_set(error, INBOX_ERROR_SETUP, "the AWS %s has a space or a line break in it",
                     name);
}

static bool find_keys(struct account *account, const struct url *url, const struct profile *profile,
                      GError **error)
{
    g_autofree char *role = look_up(profile, "role_arn");
    g_autofree char *cure =
        g_strdup_printf("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put keys in the "
                        "profile '%s' (roles and single sign-on are not supported)",
                        profile->name);

    if (url->user) {
        account->key_id = g_strdup(url->user);
        account->secret = g_strdup(url->password);
    } else if (!url_text(url, "profile") && environment("AWS_ACCESS_KEY_ID")) {
        account->key_id = g_strdup(environment("AWS_ACCESS_KEY_ID"));
        account->secret = g_strdup(environment("AWS_SECRET_ACCESS_KEY"));
        account->token = g_strdup(environment("AWS_SESSION_TOKEN"));
    } else if (!role) {
        account->key_id = look_up(profile, "aws_access_key_id");
        account->secret = look_up(profile, "aws_secret_access_key");
        account->token = look_up(profile, "aws_session_token");
    }
    if (!account->key_id || !account->secret)
        return report_missing(profile, "credentials", cure, error);
    return check_word(account->key_id, "key id", error) &&
           check_word(account->secret, "secret", error) &&
           check_word(account->token, "session token", error);
}

/* As in sqs.eu-west-1.amazonaws.com, and in the names of endpoints inside a VPC. */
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
    const char *usual = either(environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"));

    account->region =
        choose(either(of_host, either(url_text(url, "region"), usual)), profile, "region");
    if (!account->region)
        return report_missing(profile, "region", "set AWS_REGION, or add region=NAME to the URL",
                              error);
    return g_regex_match_simple("^[\\w-]+$", g_strstrip(account->region), G_REGEX_RAW, 0) ||
           error_set(error, INBOX_ERROR_SETUP, "'%s' is no AWS region", account->region);
}

static bool find_endpoint(struct account *account, const struct url *url, const char *host,
                          const struct profile *profile, GError **error)
{
    const char *usual =
        either(environment("AWS_ENDPOINT_URL_SQS"), environment("AWS_ENDPOINT_URL"));

    account->endpoint = choose(either(url_text(url, "endpoint"), usual), profile, "endpoint_url");
    if (account->endpoint)
        return check_word(account->endpoint, "endpoint", error);
    if (host)
        account->endpoint = g_strdup_printf("https://%s/", host);
    else
        account->endpoint = g_strdup_printf("https://sqs.%s.amazonaws.com%s/", account->region,
                                            g_str_has_prefix(account->region, "cn-") ? ".cn" : "");
    return true;
}

bool account_load(struct account *account, const struct url *url, const char *host, GError **error)
{
    g_auto(profile_t) profile = {0};

    return load_profile(&profile, url, error) && find_keys(account, url, &profile, error) &&
           find_region(account, url, host, &profile, error) &&
           find_endpoint(account, url, host, &profile, error);
}

void account_renew(struct account *account, const struct url *url)
{
    g_auto(profile_t) profile = {0};
    struct account fresh = {0};

    if (!load_profile(&profile, url, NULL) || !find_keys(&fresh, url, &profile, NULL)) {
        account_clear(&fresh);
        return;
    }
    fresh.region = g_steal_pointer(&account->region);
    fresh.endpoint = g_steal_pointer(&account->endpoint);
    account_clear(account);
    *account = fresh;
}

void account_clear(struct account *account)
{
    g_free(account->key_id);
    g_free(account->secret);
    g_free(account->token);
    g_free(account->region);
    g_free(account->endpoint);
}
