#include "process/trace/sampler.h"

#include "base/log.h"

#include <math.h>
#include <string.h>

#define PARENT_BASED "parentbased_"

/* W3C Trace Context asks only that the last 56 bits of a trace's id be random. */
#define RANDOM_AT 18
#define RANDOM_DIGITS 14

static double read_ratio(void)
{
    const char *text = g_getenv("OTEL_TRACES_SAMPLER_ARG");
    char *end;
    double ratio;

    if (!text || !*text)
        return 1;
    ratio = g_ascii_strtod(text, &end);
    if (!*end && ratio >= 0 && ratio <= 1)
        return ratio;
    log_warn("setting_ignored", "OTEL_TRACES_SAMPLER_ARG is ignored: '%s' is not from 0 to 1",
             text);
    return 1;
}

struct sampler sampler_from_environment(void)
{
    const char *name = g_getenv("OTEL_TRACES_SAMPLER");
    bool follows_parent;
    const char *root;

    if (!name || !*name)
        return (struct sampler){true, 1};
    follows_parent = g_ascii_strncasecmp(name, PARENT_BASED, strlen(PARENT_BASED)) == 0;
    root = follows_parent ? name + strlen(PARENT_BASED) : name;
    if (g_ascii_strcasecmp(root, "always_on") == 0)
        return (struct sampler){follows_parent, 1};
    if (g_ascii_strcasecmp(root, "always_off") == 0)
        return (struct sampler){follows_parent, 0};
    if (g_ascii_strcasecmp(root, "traceidratio") == 0)
        return (struct sampler){follows_parent, read_ratio()};
    log_warn("setting_ignored",
             "OTEL_TRACES_SAMPLER is ignored: '%s' is not always_on, always_off or traceidratio, "
             "with or without " PARENT_BASED " before it",
             name);
    return (struct sampler){true, 1};
}

bool sampler_takes(const struct sampler *sampler, const char *trace_id)
{
    int64_t randomness = 0;

    for (int i = 0; i < RANDOM_DIGITS; i++)
        randomness = randomness * 16 + g_ascii_xdigit_value(trace_id[RANDOM_AT + i]);
    return randomness >= llround(ldexp(1 - sampler->ratio, RANDOM_DIGITS * 4));
}
