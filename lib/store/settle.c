#include "store/settle.h"

#include "embedded.h"
#include "store/batch.h"

#define JSON_TYPE 114

/* The most that one call of inbox.store is given. */
#define SEND_BATCH_COUNT 10000
#define SEND_BATCH_BYTES (16 * MIB)

static const char *const step_names[] = {
    [OUTCOME_RETRY] = "retry", [OUTCOME_SNOOZE] = "snooze",  [OUTCOME_RELEASE] = "release",
    [OUTCOME_DEAD] = "dead",   [OUTCOME_EXPIRED] = "expire", [OUTCOME_AGAIN] = "again",
};

/* The columns of inbox.setback. */
enum {
    SEQ,
    STEP,
    ATTEMPT,
    FAILURES,
    SUSPICION,
    COHORT,
    DELAY_MS,
    FREES_KEY,
    HOLD_MS,
    MOST_HOLD_MS,
    REASON,
    ERROR,
    HOLD,
    COLUMNS
};

/* The hold's scope as inbox.hold has it, or NULL. */
static char *scope_of(const struct worker_identity *worker, const struct outcome *outcome)
{
    if (outcome->hold == HOLD_TENANT)
        return g_strconcat("tenant:", outcome->tenant, NULL);
    if (outcome->hold == HOLD_WORKER)
        return g_strconcat("worker:", worker->id, NULL);
    return outcome->hold ? g_strdup("inbox") : NULL;
}

static bool frees_key(const struct outcome *outcome)
{
    return outcome->keyed && (outcome->step == OUTCOME_EXPIRED ||
                              (outcome->step == OUTCOME_DEAD && !outcome->holds_key));
}

static void add_setback(struct array *columns, const struct worker_identity *worker,
                        const struct outcome *outcome)
{
    g_autofree char *scope = scope_of(worker, outcome);

    array_add_integer(&columns[SEQ], outcome->seq);
    array_add_text(&columns[STEP], step_names[outcome->step]);
    array_add_integer(&columns[ATTEMPT], outcome->attempt);
    array_add_integer(&columns[FAILURES], outcome->failures);
    array_add_integer(&columns[SUSPICION], outcome->suspicion);
    array_add_integer(&columns[COHORT], outcome->cohort);
    if (outcome->step == OUTCOME_RELEASE)
        array_add_null(&columns[DELAY_MS]);
    else
        array_add_integer(&columns[DELAY_MS], outcome->delay_ms);
    array_add_integer(&columns[FREES_KEY], frees_key(outcome));
    array_add_integer(&columns[HOLD_MS], outcome->hold_ms);
    array_add_integer(&columns[MOST_HOLD_MS], outcome->most_hold_ms);
    array_add_text(&columns[REASON], outcome->reason);
    array_add_text(&columns[ERROR], outcome->error);
    array_add_text(&columns[HOLD], scope);
}

static void settle_query(struct query *query, const struct worker_identity *worker,
                         struct outcome *const *outcomes, size_t count, bool all_required)
{
    g_autoptr(GArray) done = g_array_sized_new(false, false, sizeof(int64_t), (guint)count);
    g_autoptr(GArray) required = g_array_new(false, false, sizeof(int64_t));
    struct array serials = {.type = ARRAY_BIGINT};
    struct array keyed = {.type = ARRAY_BIGINT};
    struct array answered = {.type = ARRAY_BIGINT};
    struct array results = {.type = ARRAY_TEXT};
    struct array setbacks[COLUMNS];

    for (int i = 0; i < COLUMNS; i++)
        setbacks[i] = (struct array){.type = i == STEP || i >= REASON ? ARRAY_TEXT : ARRAY_BIGINT};
    for (size_t i = 0; i < count; i++) {
        const struct outcome *outcome = outcomes[i];

        if (i == 0 || outcome->serial != outcomes[i - 1]->serial)
            array_add_integer(&serials, outcome->serial);
        if (outcome->step == OUTCOME_DONE)
            g_array_append_val(done, outcome->seq);
        else
            add_setback(setbacks, worker, outcome);
        if (outcome->keyed)
            array_add_integer(&keyed, outcome->seq);
        if (outcome->result && outcome->step == OUTCOME_DONE) {
            array_add_integer(&answered, outcome->seq);
            array_add_text(&results, outcome->result);
        }
        if (all_required || outcome->sends || outcome->bound)
            g_array_append_val(required, outcome->seq);
    }
    query->sql = sql_settle;
    query->frequent = true;
    query_add_text(query, worker->id);
    query_add_text(query, worker->run);
    query_add_array(query, &serials);
    query_add_seqs(query, done);
    query_add_array(query, &keyed);
    query_add_seqs(query, required);
    for (int i = 0; i < COLUMNS; i++)
        query_add_array(query, &setbacks[i]);
    query_add_array(query, &answered);
    query_add_array(query, &results);
}

static struct query *add_query(GArray *queries)
{
    g_array_set_size(queries, queries->len + 1);
    return &g_array_index(queries, struct query, queries->len - 1);
}

static int compare_inboxes(const void *a, const void *b)
{
    return strcmp(((const struct arrival *)a)->message.inbox,
                  ((const struct arrival *)b)->message.inbox);
}

/* Gather all the sends, sorted by inbox. GLib's sort is stable, so each inbox's stay in order. */
static GArray *gather_sends(struct outcome *const *outcomes, size_t count)
{
    GArray *sends = g_array_new(false, false, sizeof(struct arrival));

    for (size_t i = 0; i < count; i++) {
        if (outcomes[i]->sends)
            g_array_append_vals(sends, outcomes[i]->sends->data, outcomes[i]->sends->len);
    }
    g_array_sort(sends, compare_inboxes);
    return sends;
}

static size_t batch_length(const struct arrival *sends, size_t count)
{
    size_t length = 0;
    size_t bytes = 0;

    while (length < MIN(count, SEND_BATCH_COUNT) && bytes < SEND_BATCH_BYTES &&
           compare_inboxes(sends, &sends[length]) == 0)
        bytes += message_weight(&sends[length++].message);
    return length;
}

static void add_send_queries(GArray *queries, const struct arrival *sends, size_t count)
{
    for (size_t at = 0, length; at < count; at += length) {
        length = batch_length(&sends[at], count - at);
        batch_query(add_query(queries), sends[at].message.inbox, &sends[at], length, false);
    }
    for (size_t at = 0; at < count; at++) {
        if (at == 0 || compare_inboxes(&sends[at - 1], &sends[at]) != 0)
            batch_wake_query(add_query(queries), sends[at].message.inbox);
    }
}

/* If any sends had this outcome, write one log message, about the first of them. */
static void note_sends(const struct arrival *sends, size_t count, enum arrival_outcome outcome,
                       enum log_level level, const char *event)
{
    const struct arrival *first = NULL;
    g_autofree char *note = NULL;
    size_t others = 0;

    for (size_t i = 0; i < count; i++) {
        if (sends[i].outcome == outcome && first)
            others++;
        else if (sends[i].outcome == outcome)
            first = &sends[i];
    }
    if (!first)
        return;
    note = arrival_explain(first);
    if (others)
        log_about(message_subject(&first->message), level, event,
                  "a message for %s: %s; the same applies to %zu more", first->message.inbox, note,
                  others);
    else
        log_about(message_subject(&first->message), level, event, "a message for %s: %s",
                  first->message.inbox, note);
}

/* `queries` are those that add_send_queries() added. */
static void read_sends(const struct query *queries, struct arrival *sends, size_t count)
{
    for (size_t at = 0, length; at < count; at += length) {
        length = batch_length(&sends[at], count - at);
        batch_read_outcomes(queries++, sends[at].message.inbox, &sends[at], length);
    }
    note_sends(sends, count, ARRIVAL_CONFLICT, LOG_LEVEL_WARNING, "conflict");
    note_sends(sends, count, ARRIVAL_CONFLICT_DROPPED, LOG_LEVEL_INFO, "conflict_dropped");
    note_sends(sends, count, ARRIVAL_ERASED, LOG_LEVEL_WARNING, "erased_id");
}

static void add_news_queries(GArray *queries, const char *inbox, struct outcome *const *outcomes,
                             size_t count)
{
    bool releases = false;
    bool holds = false;
    struct query *query;

    for (size_t i = 0; i < count; i++) {
        releases |= outcomes[i]->step == OUTCOME_RELEASE;
        holds |= outcomes[i]->hold != HOLD_NONE;
    }
    if (releases)
        batch_wake_query(add_query(queries), inbox);
    if (holds) {
        query = add_query(queries);
        query->sql = "SELECT pg_notify('inbox_state', $1)";
        query_add_text(query, inbox);
    }
}

bool store_settle(struct store *store, const struct worker_identity *worker,
                  struct outcome *const *outcomes, size_t count, struct tally *tally,
                  GError **error)
{
    g_autoptr(GArray) queries = g_array_new(false, true, sizeof(struct query));
    g_autoptr(GArray) sends = gather_sends(outcomes, count);
    struct query *settle = add_query(queries);

    g_array_set_clear_func(queries, (GDestroyNotify)query_clear);
    settle_query(settle, worker, outcomes, count, false);
    query_take_text(settle, tally_format(tally));
    add_send_queries(queries, (struct arrival *)(void *)sends->data, sends->len);
    add_news_queries(queries, worker->inbox, outcomes, count);
    if (!query_run_all(store, (struct query *)(void *)queries->data, queries->len, error))
        return false;
    read_sends((struct query *)(void *)queries->data + 1, (struct arrival *)(void *)sends->data,
               sends->len);
    *tally = (struct tally){0};
    return true;
}

static void statement_query(struct query *query, const struct statement *statement,
                            const char *envelope)
{
    query->sql = statement->sql;
    query->foreign = true;
    query->types[0] = statement->takes_json ? JSON_TYPE : 0;
    query_add_text(query, envelope);
}

static bool parse_statement(struct store *store, const struct statement *statement, GError **error)
{
    struct query queries[2] = {{.parse_only = true}, {.describe = true}};
    bool parsed;

    statement_query(&queries[0], statement, NULL);
    parsed = query_run_all(store, queries, G_N_ELEMENTS(queries), error) &&
             (PQnparams(queries[1].result) == 1 ||
              error_set(error, INBOX_ERROR_DATA,
                        "the statement may use only the parameter $1, which is the envelope"));
    query_clear(&queries[0]);
    query_clear(&queries[1]);
    return parsed;
}

bool store_check_statement(struct store *store, struct statement *statement, GError **error)
{
    g_autoptr(GError) cause = NULL;

    /* `CALL apply($1)` takes the type that apply() wants, but `$1->>'id'` needs $1 to be json. */
    statement->takes_json = !strstr(statement->sql, "$1");
    if (parse_statement(store, statement, &cause))
        return true;
    if (!error_is(cause, INBOX_ERROR_DATA))
        return error_pass(error, &cause);
    g_clear_error(&cause);
    statement->takes_json = true;
    if (parse_statement(store, statement, &cause))
        return true;
    if (!error_is(cause, INBOX_ERROR_DATA))
        return error_pass(error, &cause);
    return error_set(error, INBOX_ERROR_SETUP, "--sql cannot be run: %s", cause->message);
}

bool store_apply(struct store *store, const struct worker_identity *worker,
                 const struct statement *statement, struct statement_run *const *runs, size_t count,
                 size_t *failed, GError **error)
{
    g_autofree struct query *queries = g_new0(struct query, count + 2);
    g_autofree struct outcome **outcomes = g_new(struct outcome *, count);
    struct query *statements = &queries[1];
    struct query *settle = &statements[count];
    bool applied;

    /*
     * The first query makes the server end a statement whose worker has disconnected, on systems
     * where the server can detect that. The settling, which checks the fence, comes last, so that a
     * slow statement holds no lock of ours.
     */
    queries[0].sql = "SELECT set_config('client_connection_check_interval', '500', true) "
                     "WHERE version() LIKE '%linux%'";
    queries[0].frequent = true;
    queries[0].one_try = count > 1;
    for (size_t i = 0; i < count; i++) {
        statement_query(&statements[i], statement, runs[i]->envelope);
        statements[i].repeats = i > 0;
        outcomes[i] = &runs[i]->done;
    }
    settle_query(settle, worker, outcomes, count, true);
    query_add_text(settle, NULL);
    applied = query_run_all(store, queries, count + 2, error);
    *failed = 0;
    while (*failed < count && statements[*failed].result)
        ++*failed;
    for (struct query *query = queries; query <= settle; query++)
        query_clear(query);
    return applied;
}
