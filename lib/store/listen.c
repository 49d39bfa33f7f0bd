#include "store/listen.h"

#include "store/connection.h"
#include "store/query.h"

/*
 * The lines of a notification on the channel inbox_look. The audience, which is the inbox and the
 * tenant, comes last, because names may contain line breaks.
 */
enum {
    SENDER,
    WAIT_MS,
    AGE_MS,
    WAS_IDLE,
    AUDIENCE,
    LINES
};

bool store_listen(struct store *store, GError **error)
{
    g_autoptr(PGresult) result = NULL;

    if (!store_connect(store, error))
        return false;
    if (!store->listening)
        store->listening = connection_run(
            store, "LISTEN inbox; LISTEN inbox_state; LISTEN inbox_look", &result, error);
    return store->listening;
}

int store_listening_fd(const struct store *store)
{
    return store->listening ? PQsocket(store->connection) : -1;
}

static char *audience_of(const struct worker_identity *worker)
{
    return g_strdup_printf("%zu %s%s", strlen(worker->inbox), worker->inbox,
                           worker->tenant ? worker->tenant : "");
}

void store_announce(struct store *store, const struct worker_identity *worker,
                    const struct look *look)
{
    g_auto(query_t) query = {
        .sql = "SELECT pg_notify('inbox_look', $1)", .apart = true, .optional = true};
    g_autofree char *audience = audience_of(worker);

    query_take_text(
        &query, g_strdup_printf("%s\n%" G_GINT64_FORMAT "\n%" G_GINT64_FORMAT "\n%d\n%s",
                                worker->id, look->wait_ms, look->age_ms, look->was_idle, audience));
    query_run(store, &query, NULL);
}

static bool read_look(const char *payload, const struct worker_identity *worker, struct look *look)
{
    g_auto(GStrv) lines = g_strsplit(payload, "\n", LINES);
    g_autofree char *audience = audience_of(worker);

    if (g_strv_length(lines) != LINES || g_str_equal(lines[SENDER], worker->id) ||
        !g_str_equal(lines[AUDIENCE], audience))
        return false;
    look->was_idle = g_str_equal(lines[WAS_IDLE], "1");
    return g_ascii_string_to_signed(lines[WAIT_MS], 10, -1, G_MAXINT64 / 2, &look->wait_ms, NULL) &&
           g_ascii_string_to_signed(lines[AGE_MS], 10, 0, G_MAXINT, &look->age_ms, NULL);
}

static bool read_news(const PGnotify *notice, const struct worker_identity *worker,
                      struct news *news)
{
    if (g_str_equal(notice->relname, "inbox_look")) {
        news->kind = NEWS_LOOK;
        return read_look(notice->extra, worker, &news->look);
    }
    news->kind = g_str_equal(notice->relname, "inbox") ? NEWS_WORK : NEWS_STATE;
    return g_str_equal(notice->extra, worker->inbox);
}

bool store_next_news(struct store *store, const struct worker_identity *worker, struct news *news)
{
    bool is_ours = false;
    PGnotify *notice;

    if (store->connection && !PQconsumeInput(store->connection))
        connection_close(store);
    while (!is_ours && store->connection && (notice = PQnotifies(store->connection))) {
        is_ours = read_news(notice, worker, news);
        PQfreemem(notice);
    }
    return is_ours;
}
