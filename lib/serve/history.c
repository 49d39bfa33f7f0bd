#include "serve/history.h"

#include "base/text.h"

#define FIGURES 6

/* Every reading between `from` and `to` gave these figures, so an idle inbox needs one sample. */
struct sample {
    int64_t from;
    int64_t to;
    int64_t figures[FIGURES];
};

struct history {
    GMutex lock;
    GHashTable *inboxes; /* by name, a GArray of struct sample, oldest first */
};

static GHashTable *new_inboxes(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

struct history *history_new(void)
{
    struct history *history = g_new0(struct history, 1);

    g_mutex_init(&history->lock);
    history->inboxes = new_inboxes();
    return history;
}

void history_free(struct history *history)
{
    g_hash_table_unref(history->inboxes);
    g_mutex_clear(&history->lock);
    g_free(history);
}

static struct sample *sample_at(const GArray *samples, guint position)
{
    return &g_array_index(samples, struct sample, position);
}

static struct sample sample_of(const struct status *status, int64_t now)
{
    const int64_t *depths = status->depths;
    int64_t waiting = depths[LISTING_READY] + depths[LISTING_SCHEDULED] + depths[LISTING_BLOCKED] +
                      depths[LISTING_RETRYING];

    return (struct sample){now,
                           now,
                           {waiting, depths[LISTING_LEASED], depths[LISTING_DEAD],
                            status_counter(status, "accepted"), status_counter(status, "succeeded"),
                            status_counter(status, "failed")}};
}

static void add_sample(GArray *samples, struct sample sample)
{
    struct sample *last = samples->len ? sample_at(samples, samples->len - 1) : NULL;

    if (last && sample.from - last->to <= HISTORY_GAP_SECONDS &&
        memcmp(last->figures, sample.figures, sizeof sample.figures) == 0)
        last->to = sample.to;
    else
        g_array_append_val(samples, sample);
    while (sample_at(samples, 0)->to < sample.to - HISTORY_SECONDS)
        g_array_remove_index(samples, 0);
    sample_at(samples, 0)->from = MAX(sample_at(samples, 0)->from, sample.to - HISTORY_SECONDS);
}

void history_add(struct history *history, const struct report *report, int64_t now)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
    g_autoptr(GHashTable) before = history->inboxes;

    history->inboxes = new_inboxes();
    for (guint i = 0; i < report->inboxes->len; i++) {
        const struct status *status = report_at(report, i);
        GArray *samples = g_hash_table_lookup(before, status->inbox);

        samples = samples ? g_array_ref(samples) : g_array_new(false, false, sizeof(struct sample));
        add_sample(samples, sample_of(status, now));
        g_hash_table_insert(history->inboxes, g_strdup(status->inbox), samples);
    }
}

static void append_sample(GString *out, const struct sample *sample)
{
    text_append_integer(g_string_append_c(out, '['), sample->from);
    text_append_integer(g_string_append_c(out, ','), sample->to);
    for (int i = 0; i < FIGURES; i++)
        text_append_integer(g_string_append_c(out, ','), sample->figures[i]);
    g_string_append_c(out, ']');
}

static void append_inbox(GString *out, const char *name, const GArray *samples, int64_t after)
{
    const char *comma = "";

    text_append_json(g_string_append(out, "{\"inbox\":"), span_of(name));
    g_string_append(out, ",\"samples\":[");
    for (guint i = 0; i < samples->len; i++) {
        if (sample_at(samples, i)->to >= after) {
            append_sample(g_string_append(out, comma), sample_at(samples, i));
            comma = ",";
        }
    }
    g_string_append(out, "]}");
}

void history_append_json(GString *out, struct history *history, const char *inbox, int64_t after)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&history->lock);
    const char *comma = "";
    GHashTableIter iterator;
    void *name;
    void *samples;

    g_string_append_c(out, '[');
    g_hash_table_iter_init(&iterator, history->inboxes);
    while (g_hash_table_iter_next(&iterator, &name, &samples)) {
        if (!inbox || g_str_equal(inbox, name)) {
            append_inbox(g_string_append(out, comma), name, samples, after);
            comma = ",";
        }
    }
    g_string_append_c(out, ']');
}
