/* Which of AWS's credentials are chosen. Choosing runs nothing and contacts nothing. */
#include "transport/sqs/account.h"

#include <glib/gstdio.h>

#define KEYS "aws_access_key_id=SAVED\naws_secret_access_key=s\n"
#define PROCESS "credential_process=/bin/true 'an argument'\n"
#define VARIABLES "AWS_ACCESS_KEY_ID=VARIABLE AWS_SECRET_ACCESS_KEY=s "
#define IDENTITY "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=role "
#define FULL "AWS_CONTAINER_CREDENTIALS_FULL_URI="
#define RELATIVE "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI="
#define CONTAINER FULL "http://127.0.0.1/keys "

struct example {
    const char *variables;
    const char *credentials; /* the default profile's lines in each file */
    const char *config;
    const char
        *expected; /* a pattern for the key's id, the provider's command or URL, or an error */
    const char *url;
};

static const struct example order[] = {
    {VARIABLES IDENTITY CONTAINER, KEYS, PROCESS, "INLINE", "sqs://INLINE:s@q"},
    {VARIABLES IDENTITY CONTAINER, KEYS, PROCESS, "VARIABLE", NULL},
    {IDENTITY CONTAINER, KEYS, PROCESS, "https://sts.eu-west-1.amazonaws.com/", NULL},
    {CONTAINER, KEYS, PROCESS, "SAVED", NULL},
    {CONTAINER, "", KEYS PROCESS, "/bin/true|an argument", NULL},
    {CONTAINER, PROCESS, "sso_session=work\n", "/bin/true|an argument", NULL},
    {CONTAINER, "", KEYS, "SAVED", NULL},
    {CONTAINER, "", "", "http://127.0.0.1/keys", NULL},
    {"", "", "", "no AWS credentials*EC2*not supported*", NULL},
    {VARIABLES IDENTITY, "", PROCESS, "/bin/true|an argument", "sqs://q?profile=default"},
    {CONTAINER, KEYS, "role_arn=r\nsource_profile=default\n", "*a role*not supported*", NULL},
    {CONTAINER, "", "sso_session=work\n", "*browser*not supported*", NULL},
    {CONTAINER, "aws_access_key_id=HALF\n", "", "no AWS credentials*", NULL},
    {0},
};

static const struct example addresses[] = {
    {IDENTITY, "", "", "https://sts.cn-north-1.amazonaws.com.cn/", "sqs://q?region=cn-north-1"},
    {IDENTITY, "", "", "https://sts.eu-west-1.*", "sqs://q?endpoint=http://localhost/sqs"},
    {IDENTITY, "", "endpoint_url=http://localhost/all\n", "http://localhost/all", NULL},
    {IDENTITY "AWS_ENDPOINT_URL=http://localhost/all AWS_ENDPOINT_URL_STS=http://localhost/sts", "",
     "", "http://localhost/sts", NULL},
    {CONTAINER RELATIVE "/v2/credentials/a\r", "", "", "http://169.254.170.2/v2/credentials/a",
     NULL},
    {RELATIVE "@example.invalid/", "", "", "*must begin with a slash", NULL},
    {FULL "http://169.254.170.23/v1", "", "", "http://169.254.170.23/v1", NULL},
    {FULL "http://[fd00:ec2::23]/v1", "", "", "http://[fd00:ec2::23]/v1", NULL},
    {FULL "http://[::1]:81/", "", "", "http://[::1]:81/", NULL},
    {FULL "http://127.3.2.1:81/", "", "", "http://127.3.2.1:81/", NULL},
    {FULL "https://example.invalid/", "", "", "https://example.invalid/", NULL},
    {FULL "http://example.invalid/", "", "", "*must be https://*", NULL},
    {FULL "http://127.0.0.1.example.invalid/", "", "", "*must be https://*", NULL},
    {FULL "http://127.0.0.1@example.invalid/", "", "", "*must be https://*", NULL},
    {FULL "ftp://localhost/", "", "", "*must be https://*", NULL},
    {0},
};

static void set_variables(const char *variables, bool is_set)
{
    g_auto(GStrv) settings = g_strsplit(variables, " ", -1);

    for (char **setting = settings; *setting && **setting; setting++) {
        g_auto(GStrv) sides = g_strsplit(*setting, "=", 2);

        g_setenv(sides[0], is_set ? sides[1] : "", true);
    }
}

/* Gives the file's path, for the caller to remove and free. */
static char *save_profile(const char *variable, const char *lines)
{
    g_autofree char *text = g_strconcat("[default]\n", lines, NULL);
    char *path;

    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    g_setenv(variable, path, true);
    return path;
}

static char *describe_choice(const char *text)
{
    g_auto(url_t) url = {0};
    g_autoptr(GError) error = NULL;
    struct account account = {0};
    char *choice;

    g_assert_true(url_parse(&url, text, NULL));
    if (!account_load(&account, &url, NULL, &error))
        choice = g_strdup(error->message);
    else if (!account.provider)
        choice = g_strdup(account.key_id);
    else if (account.provider->command)
        choice = g_strjoinv("|", account.provider->command);
    else
        choice = g_strdup(account.provider->url);
    account_clear(&account);
    return choice;
}

static void test_examples(const void *examples)
{
    for (const struct example *example = examples; example->expected; example++) {
        g_autofree char *credentials =
            save_profile("AWS_SHARED_CREDENTIALS_FILE", example->credentials);
        g_autofree char *config = save_profile("AWS_CONFIG_FILE", example->config);
        g_autofree char *choice = NULL;

        set_variables(example->variables, true);
        choice = describe_choice(example->url ? example->url : "sqs://q");
        set_variables(example->variables, false);
        g_remove(credentials);
        g_remove(config);
        if (!g_pattern_match_simple(example->expected, choice))
            g_test_fail_printf("expected '%s', got '%s'", example->expected, choice);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_setenv("AWS_REGION", "eu-west-1", true);
    g_test_add_data_func("/sqs-account/order", order, test_examples);
    g_test_add_data_func("/sqs-account/addresses", addresses, test_examples);
    return g_test_run();
}
