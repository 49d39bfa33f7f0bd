/*
 * Log messages for people, on stderr, one per line. Safe from any thread.
 *
 * `event` is a stable name for machines, such as "lease_lost"; inbox(7) lists them. Control
 * characters are escaped, so text from an envelope may be logged as it is.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum log_format {
    LOG_TEXT,
    LOG_JSON,
};

/* A terminal on stderr makes the log verbose too. */
void log_init(const char *tool, enum log_format format, bool verbose);

void log_error(const char *event, const char *format, ...) G_GNUC_PRINTF(2, 3);
void log_warn(const char *event, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Shown only when verbose. */
void log_info(const char *event, const char *format, ...) G_GNUC_PRINTF(2, 3);

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
};

/* The inbox message that a log message is about. Absent members are NULL. */
struct log_subject {
    const char *inbox;
    const char *id;
    const char *tenant;
    const char *type;
    int attempt;
};

/* Log something about one message. In JSON, the subject's fields become members. */
void log_about(struct log_subject subject, enum log_level level, const char *event,
               const char *format, ...) G_GNUC_PRINTF(4, 5);

/* A log message whose text is already formatted. */
struct log_note {
    enum log_level level;
    const char *event;
    bool has_subject;
    struct log_subject subject;
    int64_t count; /* how many log messages this one stands for; JSON shows it if above 1 */
    const char *text;
};

/* Whether this level is logged. log_write() does not check. */
bool log_shows(enum log_level level);

void log_write(const struct log_note *note);

/*
 * Log progress, only when verbose and at most once a second. On a terminal, each progress line
 * overwrites the previous one.
 */
void log_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Take the progress line off the terminal, before writing there by other means. */
void log_clear_progress(void);

/* Add this process's log format and verbosity to the arguments for another of our tools. */
void log_add_arguments(GPtrArray *argv);
