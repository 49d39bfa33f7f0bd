/* Reading the state of the inboxes, and writing it as tables or as JSON. */
#pragma once

#include "store/status.h"

/* As store_report(), but an inbox that is named must exist. */
bool report_read(struct report *report, struct store *store, const char *inbox,
                 enum report_detail detail, GError **error);

/* Append one inbox as a JSON object. The report must have been read with REPORT_SETTINGS. */
void report_append_json(GString *out, const struct report *report, const struct status *status);

/* Print a line of JSON for each inbox. */
void report_print_json(const struct report *report);

/* Append the depths, the workers and why work is stuck, within 80 columns. */
void report_append_tables(GString *out, const struct report *report);
