#include "store/batch.h"

#include "embedded.h"

/* See inbox.repeat_of(). */
#define REPEAT_KINDS 4

/* The columns of inbox.batch. The first are those of message_fields. */
enum column {
    VERSIONS = 9,
    HEADERS,
    PAYLOAD_KINDS,
    PAYLOADS,
    PRIORITIES,
    VISIBLE_AT_US,
    DELAY_MS,
    EXPIRES_AT_US,
    TTL_MS,
    SUPERSEDES,
    ON_CONFLICTS,
    FAULTS,
    COLUMNS,
};

static const struct {
    const char *name;
    enum array_type type;
} column_kinds[COLUMNS] = {
    [VERSIONS] = {"versions", ARRAY_TEXT},
    [HEADERS] = {"headers", ARRAY_TEXT},
    [PAYLOAD_KINDS] = {"payload_kinds", ARRAY_TEXT},
    [PAYLOADS] = {"payloads", ARRAY_BYTEA},
    [PRIORITIES] = {"priorities", ARRAY_BIGINT},
    [VISIBLE_AT_US] = {"visible_at_us", ARRAY_BIGINT},
    [DELAY_MS] = {"delay_ms", ARRAY_BIGINT},
    [EXPIRES_AT_US] = {"expires_at_us", ARRAY_BIGINT},
    [TTL_MS] = {"ttl_ms", ARRAY_BIGINT},
    [SUPERSEDES] = {"supersedes", ARRAY_BIGINT},
    [ON_CONFLICTS] = {"on_conflicts", ARRAY_TEXT},
    [FAULTS] = {"faults", ARRAY_TEXT},
};

static void add_if(struct array *array, bool is_given, int64_t value)
{
    if (is_given)
        array_add_integer(array, value);
    else
        array_add_null(array);
}

static void add_unless_zero(struct array *array, int64_t value)
{
    add_if(array, value != 0, value);
}

static void add_arrival(struct array *columns, const struct arrival *arrival)
{
    const struct message *message = &arrival->message;
    const char kind[] = {(char)message->payload_kind, '\0'};

    for (int i = 0; i < VERSIONS; i++)
        array_add_text(&columns[i], *message_field(message, &message_fields[i]));
    array_add_text(&columns[VERSIONS], message->version);
    array_add_text(&columns[HEADERS], message->headers);
    array_add_text(&columns[PAYLOAD_KINDS], message->payload_kind == PAYLOAD_JSON ? NULL : kind);
    array_add_span(&columns[PAYLOADS], message->payload);
    add_unless_zero(&columns[PRIORITIES], message->priority);
    add_unless_zero(&columns[VISIBLE_AT_US], message->visible_at_us);
    add_unless_zero(&columns[DELAY_MS], message->delay_ms);
    add_unless_zero(&columns[EXPIRES_AT_US], message->expires_at_us);
    add_if(&columns[TTL_MS], message->has_ttl, message->ttl_ms);
    add_unless_zero(&columns[SUPERSEDES], message->supersede);
    array_add_text(&columns[ON_CONFLICTS], message->drops_conflict ? "drop" : NULL);
    array_add_text(&columns[FAULTS], arrival->fault);
}

/*
 * Replace $BATCH in `sql`. The result is interned, because a statement that is to be prepared must
 * never be freed, and is recognised by its address.
 */
static const char *with_batch(const char *sql, int first_parameter)
{
    g_autoptr(GString) text = g_string_new(sql);
    g_autoptr(GString) call = g_string_new("inbox.batch_of(");

    for (int i = 0; i < COLUMNS; i++) {
        if (i < VERSIONS)
            g_string_append_printf(call, "%ss", message_fields[i].name);
        else
            g_string_append(call, column_kinds[i].name);
        g_string_append_printf(call, " => $%d%s", first_parameter + i,
                               i + 1 < COLUMNS ? ", " : ")");
    }
    g_string_replace(text, "$BATCH", call->str, 1);
    return g_intern_string(text->str);
}

void batch_fill(struct query *query, const char *sql, const struct arrival *arrivals, size_t count)
{
    struct array columns[COLUMNS];

    g_assert(!message_fields[VERSIONS].name);
    for (int i = 0; i < COLUMNS; i++)
        columns[i] = (struct array){.type = i < VERSIONS ? ARRAY_TEXT : column_kinds[i].type};
    for (size_t i = 0; i < count; i++)
        add_arrival(columns, &arrivals[i]);
    query->sql = with_batch(sql, query->count + 1);
    for (int i = 0; i < COLUMNS; i++)
        query_add_array(query, &columns[i]);
}

void batch_query(struct query *query, const char *inbox, const struct arrival *arrivals,
                 size_t count, bool expect_new)
{
    query->frequent = true;
    query_add_text(query, inbox);
    query_add_bool(query, expect_new);
    batch_fill(query, sql_store, arrivals, count);
}

bool batch_read_outcomes(const struct query *query, const char *inbox, struct arrival *arrivals,
                         size_t count)
{
    g_autofree int64_t *seqs = g_new(int64_t, count);
    struct row row = query_row(query, 0);
    int64_t accepted_at_us = row_time_us(&row);
    bool met_known = false;

    row_integers(&row, seqs, count);
    for (size_t i = 0; i < count; i++) {
        struct message *message = &arrivals[i].message;

        message->inbox = inbox;
        if (seqs[i] <= 0) {
            arrivals[i].outcome =
                (enum arrival_outcome)(ARRIVAL_DUPLICATE + -seqs[i] % REPEAT_KINDS);
            message->seq = -seqs[i] / REPEAT_KINDS;
            met_known = true;
            continue;
        }
        arrivals[i].outcome = ARRIVAL_NEW;
        message->seq = seqs[i];
        message->accepted_at_us = accepted_at_us;
        if (message->has_ttl)
            message->expires_at_us = accepted_at_us + message->ttl_ms * 1000;
        message->has_ttl = false;
    }
    return met_known;
}

void batch_wake_query(struct query *query, const char *inbox)
{
    query->sql = "SELECT pg_notify('inbox', $1)";
    query->apart = query->optional = true;
    query_add_text(query, inbox);
}
