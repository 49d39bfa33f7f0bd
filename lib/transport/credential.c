#include "transport/credential.h"

#include "base/text.h"
#include "cli/secrets.h"
#include "os/capture.h"
#include "os/child.h"
#include "os/program.h"

#include <unistd.h>

#define LONGEST_COMPLAINT 300

char **credential_parse_command(const char *command, GError **error)
{
    g_auto(GStrv) argv = NULL;
    char *path;

    if (!g_shell_parse_argv(command, NULL, &argv, NULL)) {
        error_set(error, INBOX_ERROR_SETUP, "the command is empty, or has an unmatched quote");
        return NULL;
    }
    path = program_find(argv[0], error);
    if (!path) {
        /* The first word may be a shell's NAME=SECRET. */
        if (error)
            secrets_hide_quoted((*error)->message, argv[0]);
        return NULL;
    }
    g_free(argv[0]);
    argv[0] = path;
    return g_steal_pointer(&argv);
}

/* The toolkit's own variables hold the passwords of the database and the broker. */
static char **environment_for_command(void)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    for (char **entry = environ; *entry; entry++) {
        if (!g_str_has_prefix(*entry, "INBOX_"))
            g_strv_builder_add(builder, *entry);
    }
    return g_strv_builder_end(builder);
}

static char *trim(const char *text)
{
    size_t mark = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    return g_strstrip(g_strdup(text + mark));
}

static void report_exit(const char *program, struct capture *capture, GError **error)
{
    g_autofree char *ending = child_describe(capture->status);
    char *complaint = g_strstrip(capture->err->str);
    char *last_break = strrchr(complaint, '\n');

    secrets_hide(complaint);
    error_set(error, INBOX_ERROR_IO, "%s failed (%s)%s%.*s", program, ending,
              *complaint ? ": " : "", LONGEST_COMPLAINT, last_break ? last_break + 1 : complaint);
}

char *credential_run_command(char **argv, const _Atomic int64_t *deadline_ms, GError **error)
{
    g_auto(GStrv) environment = environment_for_command();
    g_auto(capture_t) capture = {0};

    if (!capture_run(&capture, argv, environment, CREDENTIAL_MAX_BYTES, deadline_ms, error))
        return NULL;
    if (capture.status != 0)
        report_exit(argv[0], &capture, error);
    else if (memchr(capture.out->str, '\0', capture.out->len))
        error_set(error, INBOX_ERROR_DATA, "%s printed something that is not UTF-8 text", argv[0]);
    else
        return trim(capture.out->str);
    return NULL;
}

char *credential_read_file(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = NULL;
    g_autofree char *trimmed = NULL;

    if (!g_file_get_contents(path, &text, NULL, &cause)) {
        error_set(error, INBOX_ERROR_IO, "%s", cause->message);
        return NULL;
    }
    trimmed = trim(text);
    if (*trimmed)
        return g_steal_pointer(&trimmed);
    error_set(error, INBOX_ERROR_IO, "%s is empty", path);
    return NULL;
}

bool credential_is_word(const char *text)
{
    return text && g_regex_match_simple("\\A[!-~]+\\z", text, G_REGEX_RAW, 0);
}
