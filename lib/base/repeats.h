/*
 * Log messages that an outage or a bad file may repeat without end. Safe from any thread.
 *
 * The first few messages of each event are written in full. After that the event gets one line per
 * period, which counts the withheld messages and quotes the latest. Each period without a line
 * allows one more full message. GLib's default main context writes the lines that had to wait.
 */
#pragma once

#include "base/log.h"

#define REPEATS_WHOLE 10
#define REPEATS_PERIOD_MS 30000

/* Override REPEATS_WHOLE and REPEATS_PERIOD_MS. */
void repeats_configure(int whole, int period_ms);

/* Like log_warn() and log_about(), but limited as above. `event` must be a string constant. */
void repeats_warn(const char *event, const char *format, ...) G_GNUC_PRINTF(2, 3);
void repeats_about(struct log_subject subject, enum log_level level, const char *event,
                   const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Write the summaries of all withheld messages now, as at the end of a run. */
void repeats_flush(void);
