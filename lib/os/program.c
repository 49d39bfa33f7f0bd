#include "os/program.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct url_scheme {
    const char *scheme;
    const char *name;
    const char *package;
} transports[] = {
    {"amqp", "amqp", "librabbitmq-dev"},
    {"amqps", "amqp", "librabbitmq-dev"},
    {"webhook", "http", "libcurl4-openssl-dev"},
    {"http", "http", "libcurl4-openssl-dev"},
    {"https", "http", "libcurl4-openssl-dev"},
    {"kafka", "kafka", "librdkafka-dev"},
    {"sqs", "sqs", "libcurl4-openssl-dev"},
    {"servicebus", "servicebus", "libqpid-proton11-dev"},
    {"amqp1", "servicebus", "libqpid-proton11-dev"},
    {"amqp1s", "servicebus", "libqpid-proton11-dev"},
};

#define FIRST_LINE_BYTES 256

/* Returns what follows the #! that begins a script, within `line`, or NULL. */
static char *read_shebang(const char *path, char line[FIRST_LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    bool is_script = file && fgets(line, FIRST_LINE_BYTES, file) && g_str_has_prefix(line, "#!");

    if (file)
        fclose(file);
    return is_script ? line + 2 : NULL;
}

/*
 * Check the #! line now. exec() would report a missing interpreter as a missing script, and only
 * once work has begun.
 */
static bool check_interpreter(const char *path, GError **error)
{
    char line[FIRST_LINE_BYTES];
    char *rest = read_shebang(path, line);
    const char *interpreter;

    if (!rest)
        return true;
    if (g_str_has_suffix(rest, "\r\n"))
        return error_set(error, INBOX_ERROR_SETUP,
                         "cannot run %s: its #! line ends in CRLF; convert it with dos2unix", path);
    interpreter = strtok_r(rest, " \t\n", &rest);
    return !interpreter || access(interpreter, X_OK) == 0 ||
           error_set(error, INBOX_ERROR_SETUP, "cannot run %s: its interpreter %s: %s", path,
                     interpreter, g_strerror(errno));
}

bool program_check_env(const char *path, GError **error)
{
    char line[FIRST_LINE_BYTES];
    char *rest = read_shebang(path, line);
    const char *interpreter = rest ? strtok_r(rest, " \t\n", &rest) : NULL;
    const char *name = interpreter && g_str_has_suffix(interpreter, "/env")
                           ? strtok_r(NULL, " \t\n", &rest)
                           : NULL;
    g_autofree char *found = NULL;

    if (g_strcmp0(name, "-S") == 0)
        name = strtok_r(NULL, " \t\n", &rest);
    /*
     * Skip the check if env has other options, assignments or quotes, which only env can interpret.
     */
    if (!name || name[0] == '-' || strpbrk(name, "=$'\"\\"))
        return true;
    found = g_find_program_in_path(name);
    return found || error_set(error, INBOX_ERROR_SETUP,
                              "cannot run %s: its interpreter %s is not on PATH", path, name);
}

/* A failed copy can leave an empty file, which would run as a script that succeeds. */
static bool check_not_empty(const char *path, GError **error)
{
    struct stat file;

    return stat(path, &file) != 0 || file.st_size > 0 ||
           error_set(error, INBOX_ERROR_SETUP, "cannot run %s: the file is empty", path);
}

static const char *why_missing(const char *name)
{
    if (strchr(name, ' ') && access(name, F_OK) != 0)
        return "no program has that name (if it is a command line, remove the quotes around it)";
    if (!strchr(name, '/'))
        return access(name, F_OK) == 0 ? "not on PATH (put ./ before a file in this directory)"
                                       : "not found on PATH";
    if (access(name, F_OK) != 0)
        return g_strerror(errno);
    return g_file_test(name, G_FILE_TEST_IS_DIR) ? "it is a directory"
                                                 : "it is not executable (try chmod +x)";
}

char *program_find(const char *name, GError **error)
{
    g_autofree char *path = NULL;

    /* With no PATH, GLib would also look in the current folder. */
    g_setenv("PATH", "/usr/local/bin:/usr/bin:/bin", false);
    path = g_find_program_in_path(name);
    if (!path)
        error_set(error, INBOX_ERROR_SETUP, "cannot run %s: %s", name, why_missing(name));
    else if (check_not_empty(path, error) && check_interpreter(path, error))
        return g_steal_pointer(&path);
    return NULL;
}

char *program_find_tool(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "/");
    g_autofree char *sibling = g_build_filename(folder, name, NULL);

    return access(sibling, X_OK) == 0 ? g_steal_pointer(&sibling) : program_find(name, NULL);
}

static const struct url_scheme *find_transport(const char *scheme)
{
    for (size_t i = 0; i < G_N_ELEMENTS(transports); i++) {
        if (g_str_equal(transports[i].scheme, scheme))
            return &transports[i];
    }
    return NULL;
}

static char *find_transport_program(const char *scheme, GError **error)
{
    const struct url_scheme *ours = find_transport(scheme);
    g_autofree char *name = g_strconcat("inbox-", ours ? ours->name : scheme, NULL);
    char *path = program_find_tool(name);

    if (!path && ours)
        error_set(error, INBOX_ERROR_SETUP,
                  "%s:// needs %s, which is not installed: install the package %s and build again",
                  scheme, name, ours->package);
    else if (!path)
        error_set(error, INBOX_ERROR_SETUP,
                  "no transport for %s:// (no %s on PATH); the toolkit's schemes are webhook, "
                  "http, https, amqp, amqps, kafka, sqs, servicebus and amqp1",
                  scheme, name);
    return path;
}

char **program_for_url(const char *url, const char *action, GError **error)
{
    const char *scheme = g_uri_peek_scheme(url);
    char *path = scheme ? find_transport_program(scheme, error) : NULL;
    GPtrArray *argv;

    if (!scheme)
        error_set(error, INBOX_ERROR_USAGE,
                  "the URL must begin with a scheme, such as amqp:// or https://");
    if (!path)
        return NULL;
    argv = g_ptr_array_new();
    g_ptr_array_add(argv, path);
    g_ptr_array_add(argv, g_strdup(action));
    if (find_transport(scheme))
        log_add_arguments(argv);
    g_ptr_array_add(argv, NULL);
    return (char **)g_ptr_array_free(argv, false);
}
