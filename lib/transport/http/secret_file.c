#include "transport/http/secret_file.h"

#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MAX_BYTES (64 * KIB)

static bool read_text(const char *path, char *text, const char *parameter, GError **error)
{
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, MAX_BYTES + 1, file) : 0;
    int failure = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (failure)
        return error_set(error, INBOX_ERROR_SETUP, "cannot read the URL's %s: %s", parameter,
                         g_strerror(failure));
    if (length > MAX_BYTES)
        return error_set(error, INBOX_ERROR_SETUP, "the URL's %s is longer than 64 KiB", parameter);
    return g_utf8_validate_len(text, length, NULL) ||
           error_set(error, INBOX_ERROR_SETUP,
                     "the URL's %s is not UTF-8: convert it, for instance with iconv", parameter);
}

char **secret_file_read(const char *path, const char *parameter, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *bytes = g_malloc0(MAX_BYTES + 2);
    char **lines;

    if (!read_text(path, bytes, parameter, error))
        return NULL;
    g_string_assign(text, bytes);
    g_string_replace(text, BYTE_ORDER_MARK, "", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    lines = g_strsplit_set(text->str, "\r\n", -1);
    for (char **line = lines; *line; line++) {
        if (*g_strstrip(*line) == '#')
            **line = '\0';
    }
    return lines;
}
