#include "transport/sqs/profile.h"

#include <string.h>

void profile_clear(struct profile *profile)
{
    g_clear_pointer(&profile->credentials, g_key_file_unref);
    g_clear_pointer(&profile->config, g_key_file_unref);
    g_free(profile->config_group);
    g_clear_error(&profile->unreadable);
}

const char *profile_variable(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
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
    const char *path = profile_variable(variable) ? profile_variable(variable) : usual;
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
                     "cannot parse %s: it must be UTF-8, and each line must be a [profile], "
                     "NAME = VALUE or a comment",
                     path);
}

static char *read_value(GKeyFile *file, const char *group, const char *name)
{
    g_autofree char *value = g_key_file_get_value(file, group, name, NULL);

    return value && *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
}

char *profile_choose(const struct profile *profile, const char *given, const char *name)
{
    char *value = given ? g_strdup(given) : read_value(profile->credentials, profile->name, name);

    return value ? value : read_value(profile->config, profile->config_group, name);
}

bool profile_has(const struct profile *profile, const char *name)
{
    g_autofree char *value = profile_choose(profile, NULL, name);

    return value;
}

bool profile_load(struct profile *profile, const struct url *url, GError **error)
{
    const char *named =
        url_text(url, "profile") ? url_text(url, "profile") : profile_variable("AWS_PROFILE");
    const char *name = named ? named : "default";

    *profile = (struct profile){
        .name = name,
        .is_named = named,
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
           error_set(error, INBOX_ERROR_SETUP,
                     "the AWS config and credentials files have no profile '%s'", name);
}
