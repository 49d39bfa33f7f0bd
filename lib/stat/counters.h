/* The counters that an inbox keeps, as both the report and the metrics list them. */
#pragma once

/* The last entry has no name. */
extern const struct counter {
    const char *family; /* processor, ingress, queue, or NULL for none */
    const char *name;
    const char *help;
} all_counters[];
