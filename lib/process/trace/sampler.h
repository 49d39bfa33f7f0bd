/* Which spans are recorded, as OTEL_TRACES_SAMPLER and OTEL_TRACES_SAMPLER_ARG say. */
#pragma once

#include <stdbool.h>

struct sampler {
    bool follows_parent; /* a span that has a parent is sampled if the parent was */
    double ratio;        /* of the other spans, from 0 to 1 */
};

/* A value that makes no sense is logged and ignored, as OpenTelemetry asks. */
struct sampler sampler_from_environment(void);

/* Whether a trace is within the ratio. It depends only on the id's 32 hexadecimal digits. */
bool sampler_takes(const struct sampler *sampler, const char *trace_id);
