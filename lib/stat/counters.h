/* The counters that an inbox keeps, as both the report and the metrics list them. */
#pragma once

/* It ends with an empty one. */
extern const struct counter {
    const char *family; /* processor, ingress, queue, or NULL for none */
    const char *name;
    const char *help;
} all_counters[];
