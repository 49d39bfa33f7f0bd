#include "transport/amqp/epoch.h"

#include "transport/amqp/probe.h"
#include "transport/amqp/records.h"

/* In the year 2106. */
#define LAST_SECOND ((int64_t)G_MAXUINT32)

/* The message that was a stream's first when it was last looked at. */
struct first_message {
    int64_t epoch;
    int64_t offset;
    int64_t second; /* in which it was written */
};

struct epoch_search {
    struct session *session;
    const char *queue;
    int64_t first; /* the offset of the stream's first message */
};

/* A record is "EPOCH OFFSET SECOND". Any other text leaves `origin` as it is. */
static void parse_origin(const char *record, struct first_message *origin)
{
    g_auto(GStrv) words = g_strsplit(record, " ", 0);

    if (g_strv_length(words) == 3)
        *origin = (struct first_message){g_ascii_strtoll(words[0], NULL, 10),
                                         g_ascii_strtoll(words[1], NULL, 10),
                                         g_ascii_strtoll(words[2], NULL, 10)};
}

static bool find_first(const struct epoch_search *search, int64_t *offset, GError **error)
{
    struct position first;

    if (!probe_at(search->session, search->queue, text_argument(STREAM_OFFSET, "first"), &first,
                  error))
        return false;
    *offset = first.offset;
    return true;
}

/* Whether the first message was written in this second or a later one. */
static bool is_written_since(const struct epoch_search *search, int64_t second, bool *is,
                             GError **error)
{
    amqp_table_entry_t start = {amqp_cstring_bytes(STREAM_OFFSET),
                                {AMQP_FIELD_KIND_TIMESTAMP, {.u64 = (uint64_t)second}}};
    struct position found;

    if (!probe_at(search->session, search->queue, start, &found, error))
        return false;
    *is = found.offset == search->first;
    return true;
}

static bool is_unchanged(const struct epoch_search *search, const struct first_message *origin,
                         bool *is, GError **error)
{
    bool is_later = false;

    *is = false;
    if (origin->epoch == NO_EPOCH || origin->offset != search->first)
        return true;
    if (!is_written_since(search, origin->second, is, error) ||
        !is_written_since(search, origin->second + 1, &is_later, error))
        return false;
    *is = *is && !is_later;
    return true;
}

/*
 * Each node of a cluster applies the retention to its own copy, so one may still have messages that
 * another has deleted. A recreated stream differs in that it has no messages so old.
 */
static bool is_longer_copy(const struct epoch_search *search, const struct first_message *origin,
                           bool *is, GError **error)
{
    bool is_later = true;

    if (origin->epoch != NO_EPOCH && search->first < origin->offset &&
        !is_written_since(search, origin->second + 1, &is_later, error))
        return false;
    *is = !is_later;
    return true;
}

/* The next second to try. This host's clock is only a hint, which is good for a young stream. */
static int64_t next_guess(int64_t earliest, int64_t too_late, int64_t now)
{
    const int64_t hints[] = {now - 6, now + 2};

    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++) {
        if (earliest < hints[i] && hints[i] < too_late)
            return hints[i];
    }
    return (earliest + too_late) / 2;
}

/* The second in which the first message was written, by bisection. */
static bool find_second(const struct epoch_search *search, int64_t *second, GError **error)
{
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    int64_t too_late = LAST_SECOND;
    int64_t first;

    for (*second = NO_EPOCH + 1; *second + 1 < too_late;) {
        int64_t guess = next_guess(*second, too_late, now);
        bool is_since;

        if (!is_written_since(search, guess, &is_since, error))
            return false;
        if (is_since)
            *second = guess;
        else
            too_late = guess;
    }
    return find_first(search, &first, error) &&
           (first == search->first ||
            error_set(error, INBOX_ERROR_UNAVAILABLE,
                      "retention deleted the stream's first message while the source was "
                      "determining the stream's epoch"));
}

/* Wait a second, so that a recreated stream cannot begin in the same second as this one. */
static bool let_second_pass(struct session *session, GError **error)
{
    amqp_envelope_t nothing;
    bool ok = session_await(session, 1, &nothing, error);

    amqp_destroy_envelope(&nothing);
    return ok;
}

/* Retention moves the first offset forward. Any other change means that the stream is new. */
static bool update_origin(struct session *session, const char *queue, struct first_message *origin,
                          GError **error)
{
    struct epoch_search search = {session, queue, NO_OFFSET};
    bool is_same;
    bool is_new;

    if (!find_first(&search, &search.first, error) ||
        !is_unchanged(&search, origin, &is_same, error) ||
        (!is_same && !is_longer_copy(&search, origin, &is_same, error)))
        return false;
    if (is_same)
        return true;
    is_new = origin->epoch == NO_EPOCH || search.first <= origin->offset;
    /* Retention may delete more during the wait, so for a known stream search before waiting. */
    if ((is_new && !let_second_pass(session, error)) ||
        !find_second(&search, &origin->second, error) ||
        (!is_new && !let_second_pass(session, error)))
        return false;
    origin->offset = search.first;
    if (is_new)
        origin->epoch = origin->second;
    return true;
}

bool epoch_find(struct session *session, const char *queue, int64_t *epoch, GError **error)
{
    g_autofree char *name = g_strconcat(queue, ".epoch", NULL);
    g_autoptr(GString) record = g_string_new(NULL);
    struct first_message origin = {.epoch = *epoch, .second = *epoch};

    if (!records_read(session, name, record, error)) {
        g_prefix_error(error, "cannot save the epoch of the stream '%s' in the queue '%s': ", queue,
                       name);
        return false;
    }
    parse_origin(record->str, &origin);
    if (!update_origin(session, queue, &origin, error))
        return false;
    *epoch = origin.epoch;
    g_string_printf(record, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT,
                    origin.epoch, origin.offset, origin.second);
    return records_append(session, name, record->str, error);
}
