/*
 * Finished spans, on their way to a file or a collector as OTLP/JSON. curl(1) does the posting, so
 * a run without a collector never loads an HTTP library, and one with a dead collector never waits.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <stdint.h>

struct exporter;

/* `path` may be NULL. Sets `*exporter` to NULL if spans would have nowhere to go. */
bool exporter_open(struct exporter **exporter, const char *path, GError **error);
void exporter_close(struct exporter *exporter);

/* Add a span's JSON object. The collector does not get it if too many spans are already waiting. */
void exporter_add(struct exporter *exporter, struct span json);

/* Export what is due. Returns when to call again, or 0. */
int64_t exporter_step(struct exporter *exporter, int64_t now_ms);

/* Append to an open array of attributes, unless `value` is NULL. */
void export_append_attribute(GString *json, const char *key, const char *value);
