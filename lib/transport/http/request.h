/* A request that has come in. */
#pragma once

#include "base/scan.h"

/* The most envelopes, or events of a batch, in one request. */
#define REQUEST_MAX_MESSAGES 10000

struct request_header {
    const char *name;
    struct span value; /* with no space around it */
};

struct request {
    const char *method;
    const char *path; /* decoded, and without the query */
    GArray *headers;  /* struct request_header, in their order */
    GString *body;    /* NULL while the body is not being kept */
};

/* The first header with this name, in any case. `data` is NULL if none, or if `name` is NULL. */
static inline struct span request_header(const struct request *request, const char *name)
{
    for (guint i = 0; name && i < request->headers->len; i++) {
        const struct request_header *header =
            &g_array_index(request->headers, struct request_header, i);

        if (g_ascii_strcasecmp(header->name, name) == 0)
            return header->value;
    }
    return (struct span){0};
}

/* Like request_header(), for a header that may have a second name. */
static inline struct span request_either(const struct request *request, const char *const names[2])
{
    struct span value = request_header(request, names[0]);

    return value.data ? value : request_header(request, names[1]);
}

/* Whether a header may have this name. */
static inline bool request_is_header_name(const char *name)
{
    return *name && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~")];
}
