#include "stat/size.h"

#include "cli/table.h"

/* An inbox is large if it has this many done messages, or if they take about this many bytes. */
#define LARGE_COUNT 100000
#define LARGE_BYTES (1024.0 * MIB)

static void advise_retention(GString *out, const struct status *status)
{
    g_autofree char *inbox = g_shell_quote(status->inbox);
    g_autofree char *text = g_strdup_printf("%s: it has no retention, so its %" G_GINT64_FORMAT
                                            " done messages are kept for ever; "
                                            "to set a retention, run for example inbox-ctl "
                                            "set -i %s keep-payloads=7d keep-ids=90d",
                                            status->inbox, status->depths[LISTING_DONE], inbox);

    paragraph_append(out, text);
}

void size_append(GString *out, const struct report *report)
{
    double bytes_each = (double)report->store_bytes / (double)MAX(report->most_messages, 1);
    double mib = (double)report->store_bytes / MIB;
    bool is_huge = mib >= 1024;

    for (guint i = 0; i < report->inboxes->len; i++) {
        const struct status *status = report_at(report, i);
        int64_t done = status->depths[LISTING_DONE];

        if (!status->has_retention &&
            (done >= LARGE_COUNT || (double)done * bytes_each >= LARGE_BYTES))
            advise_retention(out, status);
    }
    if (report->store_bytes)
        g_string_append_printf(out, "The store takes %.1f %s.\n", is_huge ? mib / 1024 : mib,
                               is_huge ? "GiB" : "MiB");
}
