#include "base/repeats.h"

#include "base/units.h"

/* The log messages of one event. */
struct series {
    const char *event;
    int64_t paid_until_ms; /* the rate limit: each line written moves this one period later */
    guint timer;
    int64_t since_ms;       /* when the oldest withheld message was logged */
    struct log_note latest; /* its count is the number withheld */
    GStringChunk *arena;    /* holds its texts */
};

static struct {
    GMutex lock;
    GQueue series;
    int64_t whole;
    int64_t period_ms;
    bool has_explained;
} repeats = {.whole = REPEATS_WHOLE, .period_ms = REPEATS_PERIOD_MS};

void repeats_configure(int whole, int period_ms)
{
    g_mutex_lock(&repeats.lock);
    repeats.whole = whole;
    repeats.period_ms = period_ms;
    g_mutex_unlock(&repeats.lock);
}

static struct series *series_of(const char *event)
{
    struct series *series;

    for (GList *link = repeats.series.head; link; link = link->next) {
        series = link->data;
        if (g_str_equal(series->event, event))
            return series;
    }
    series = g_new0(struct series, 1);
    series->event = event;
    series->arena = g_string_chunk_new(1024);
    g_queue_push_tail(&repeats.series, series);
    return series;
}

static int64_t next_line_ms(const struct series *series)
{
    return series->paid_until_ms - (repeats.whole - 1) * repeats.period_ms;
}

static void write_line(struct series *series, const struct log_note *note)
{
    series->paid_until_ms = MAX(series->paid_until_ms, clock_ms()) + repeats.period_ms;
    log_write(note);
}

static void write_sum(struct series *series)
{
    struct log_note sum = series->latest;
    g_autofree char *span = duration_format(((clock_ms() - series->since_ms) / 1000 + 1) * 1000);
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT " more in %s, the latest: %s",
                                            sum.count, span, sum.text);

    if (sum.count > 1)
        sum.text = text;
    write_line(series, &sum);
    series->latest.count = 0;
    g_clear_handle_id(&series->timer, g_source_remove);
}

static gboolean on_time(void *data)
{
    struct series *series = data;

    g_mutex_lock(&repeats.lock);
    if (series->latest.count)
        write_sum(series);
    g_mutex_unlock(&repeats.lock);
    return G_SOURCE_REMOVE;
}

static void explain_once(void)
{
    g_autofree char *period = duration_format(repeats.period_ms);

    if (!repeats.has_explained)
        log_warn("notes_withheld", "repeated log messages are now summarized in one line every %s",
                 period);
    repeats.has_explained = true;
}

static void keep(struct series *series, const char **text)
{
    *text = *text ? g_string_chunk_insert(series->arena, *text) : NULL;
}

static void withhold(struct series *series, const struct log_note *note)
{
    struct log_note *latest = &series->latest;
    int64_t earlier = latest->count;

    if (earlier == 0) {
        explain_once();
        series->since_ms = clock_ms();
        series->timer =
            g_timeout_add((guint)MAX(next_line_ms(series) - series->since_ms, 0), on_time, series);
    }
    *latest = *note;
    latest->count = earlier + 1;
    g_string_chunk_clear(series->arena);
    keep(series, &latest->text);
    keep(series, &latest->subject.inbox);
    keep(series, &latest->subject.id);
    keep(series, &latest->subject.tenant);
    keep(series, &latest->subject.type);
}

G_GNUC_PRINTF(2, 0)
static void add(struct log_note note, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    struct series *series;

    note.text = text;
    g_mutex_lock(&repeats.lock);
    series = series_of(note.event);
    if (series->latest.count || clock_ms() < next_line_ms(series))
        withhold(series, &note);
    else
        write_line(series, &note);
    /* The timer is late if the main context has not run. */
    if (series->latest.count && clock_ms() >= next_line_ms(series))
        write_sum(series);
    g_mutex_unlock(&repeats.lock);
}

void repeats_warn(const char *event, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add((struct log_note){.level = LOG_LEVEL_WARNING, .event = event}, format, arguments);
    va_end(arguments);
}

void repeats_about(struct log_subject subject, enum log_level level, const char *event,
                   const char *format, ...)
{
    va_list arguments;

    if (!log_shows(level))
        return;
    va_start(arguments, format);
    add((struct log_note){.level = level, .event = event, .has_subject = true, .subject = subject},
        format, arguments);
    va_end(arguments);
}

void repeats_flush(void)
{
    g_mutex_lock(&repeats.lock);
    for (GList *link = repeats.series.head; link; link = link->next) {
        struct series *series = link->data;

        if (series->latest.count)
            write_sum(series);
    }
    g_mutex_unlock(&repeats.lock);
}
