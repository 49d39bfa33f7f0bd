#include "serve/console.h"

#include "embedded.h"

static const char *const content_types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

const struct embedded_page *console_find(const char *path)
{
    for (const struct embedded_page *file = embedded_pages; file->path; file++) {
        if (g_str_equal(file->path, g_str_equal(path, "/") ? "/index.html" : path))
            return file;
    }
    return NULL;
}

void console_answer(const struct embedded_page *file, struct exchange *exchange)
{
    for (size_t i = 0; i < G_N_ELEMENTS(content_types); i++) {
        if (g_str_has_suffix(file->path, content_types[i][0]))
            exchange->content_type = content_types[i][1];
    }
    g_string_append(exchange->body, file->text);
}
