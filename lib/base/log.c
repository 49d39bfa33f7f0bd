#include "base/log.h"

#include "base/text.h"
#include "base/units.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    const char *tool;
    enum log_format format;
    bool verbose;
    bool terminal;
    atomic_bool progress_shown;
    int64_t next_progress_ms;
} logger = {.tool = "inbox"};

void log_init(const char *tool, enum log_format format, bool verbose)
{
    logger.tool = tool;
    logger.format = format;
    logger.terminal = isatty(STDERR_FILENO);
    logger.verbose = verbose || logger.terminal;
    logger.next_progress_ms = clock_ms() + 1000;
}

void log_add_arguments(GPtrArray *argv)
{
    if (logger.format == LOG_JSON)
        g_ptr_array_add(argv, g_strdup("--log-format=json"));
    if (logger.verbose)
        g_ptr_array_add(argv, g_strdup("--verbose"));
}

static void append_member(GString *line, const char *name, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    g_string_append_printf(line, ",\"%s\":", name);
    if (valid)
        text_append_json(line, span_of(valid));
    else
        g_string_append(line, "null");
}

static void append_json(GString *line, const struct log_note *note)
{
    static const char *const level_names[] = {"error", "warning", "info"};
    const struct log_subject *subject = &note->subject;

    g_string_append(line, "{\"time\":\"");
    time_append(line, g_get_real_time());
    g_string_append_c(line, '"');
    append_member(line, "level", level_names[note->level]);
    append_member(line, "tool", logger.tool);
    append_member(line, "event", note->event);
    if (note->has_subject) {
        append_member(line, "inbox", subject->inbox);
        append_member(line, "id", subject->id);
        append_member(line, "tenant", subject->tenant);
        append_member(line, "type", subject->type);
        g_string_append_printf(line, ",\"attempt\":%d", subject->attempt);
    }
    if (note->count > 1)
        g_string_append_printf(line, ",\"count\":%" G_GINT64_FORMAT, note->count);
    append_member(line, "message", note->text);
    g_string_append_c(line, '}');
}

void log_clear_progress(void)
{
    if (atomic_exchange(&logger.progress_shown, false))
        fputs("\r\033[K", stderr);
}

static void write_note(const struct log_note *note, char ending)
{
    g_autoptr(GString) line = g_string_new(NULL);

    if (logger.format == LOG_JSON) {
        append_json(line, note);
    } else {
        g_string_append_printf(line, "%s: ", logger.tool);
        text_append_printable(line, span_of(note->text));
    }
    g_string_append_c(line, ending);
    log_clear_progress();
    fwrite(line->str, 1, line->len, stderr);
}

bool log_shows(enum log_level level)
{
    return level != LOG_LEVEL_INFO || logger.verbose;
}

void log_write(const struct log_note *note)
{
    write_note(note, '\n');
}

G_GNUC_PRINTF(5, 0)
static void emit(enum log_level level, const char *event, const struct log_subject *subject,
                 char ending, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    struct log_note note = {.level = level, .event = event, .has_subject = subject, .text = text};

    if (subject)
        note.subject = *subject;
    write_note(&note, ending);
}

void log_error(const char *event, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    emit(LOG_LEVEL_ERROR, event, NULL, '\n', format, arguments);
    va_end(arguments);
}

void log_warn(const char *event, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    emit(LOG_LEVEL_WARNING, event, NULL, '\n', format, arguments);
    va_end(arguments);
}

void log_info(const char *event, const char *format, ...)
{
    va_list arguments;

    if (!logger.verbose)
        return;
    va_start(arguments, format);
    emit(LOG_LEVEL_INFO, event, NULL, '\n', format, arguments);
    va_end(arguments);
}

void log_about(struct log_subject subject, enum log_level level, const char *event,
               const char *format, ...)
{
    va_list arguments;

    if (!log_shows(level))
        return;
    va_start(arguments, format);
    emit(level, event, &subject, '\n', format, arguments);
    va_end(arguments);
}

void log_progress(const char *format, ...)
{
    bool in_place = logger.terminal && logger.format == LOG_TEXT;
    va_list arguments;

    if (!logger.verbose || clock_ms() < logger.next_progress_ms)
        return;
    logger.next_progress_ms = clock_ms() + 1000;
    va_start(arguments, format);
    emit(LOG_LEVEL_INFO, "progress", NULL, in_place ? '\r' : '\n', format, arguments);
    va_end(arguments);
    logger.progress_shown = in_place;
}
