/* The ways to run. Each is one file, way_NAME.c, and way_for() chooses among them. */
#pragma once

#include "process/dispatch/slot.h"

extern const struct way way_process; /* a process for each message, or for each batch */
extern const struct way way_stream;  /* --stream, and --to with a broker's URL */
extern const struct way way_shared;  /* --to with an HTTP URL */
extern const struct way way_sql;     /* --sql */
extern const struct way way_forward; /* --to inbox:NAME */

static inline const struct way *way_for(const struct process_options *options)
{
    if (options->stream)
        return &way_stream;
    if (options->to_http)
        return &way_shared;
    if (options->sql)
        return &way_sql;
    return options->to_inboxes ? &way_forward : &way_process;
}
