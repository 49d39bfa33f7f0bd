/* The counters that an inbox keeps, as both the report and the metrics list them. */
#pragma once

/* It ends with an empty one. */
extern const struct counter {
    const char *family; /* processor, ingress, or NULL for neither */
    const char *name;
    const char *help;
} all_counters[];
