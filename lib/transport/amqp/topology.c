#include "transport/amqp/topology.h"

#define MAX_NAME 255

/*
 * A limit that is never reached. RabbitMQ 4 spells "none" as -1, but 3 takes that for a number, and
 * would drop a message at its first return.
 */
#define NO_DELIVERY_LIMIT G_MAXINT32

struct topology {
    const char *queue; /* each is NULL if the URL has none */
    const char *exchange;
    const char *routing_key;
    const char *queue_type;
    const char *exchange_type;
    bool has_routing_key; /* an empty one too */
    bool declare;
};

static bool read_name(const struct url *url, const char *parameter, const char **name,
                      GError **error)
{
    *name = url_text(url, parameter);
    return !*name || strlen(*name) <= MAX_NAME ||
           error_set(error, INBOX_ERROR_USAGE, "the URL's %s is longer than %d bytes", parameter,
                     MAX_NAME);
}

static bool read_choice(const struct url *url, const char *parameter, const char *choices,
                        const char **choice, GError **error)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);

    *choice = url_text(url, parameter);
    return !*choice || g_strv_contains((const char *const *)words, *choice) ||
           error_set(error, INBOX_ERROR_USAGE, "the URL's %s must be one of %s", parameter,
                     choices);
}

static bool parse(struct topology *topology, const struct url *url, GError **error)
{
    topology->declare = false;
    topology->has_routing_key = g_hash_table_contains(url->parameters, "routing_key");
    return read_name(url, "queue", &topology->queue, error) &&
           read_name(url, "exchange", &topology->exchange, error) &&
           read_name(url, "routing_key", &topology->routing_key, error) &&
           read_choice(url, "queue_type", "classic|quorum|stream", &topology->queue_type, error) &&
           read_choice(url, "exchange_type", "topic|direct|fanout|headers",
                       &topology->exchange_type, error) &&
           url_flag(url, "declare", &topology->declare, error);
}

/*
 * Check the answer to a passive declaration. With `declare`, a missing queue or exchange is not an
 * error.
 *
 * RabbitMQ 4.2.6 and 4.3.0 answer only a user who may configure the queue or exchange, and later
 * releases a user who has some permission on it. A user who is refused may still be allowed to
 * consume or publish, so the queue or exchange is then assumed to exist.
 */
static bool check_exists(const struct topology *topology, struct session *session, bool *exists,
                         GError **error)
{
    g_autoptr(GError) cause = NULL;

    *exists = session_check(session, &cause);
    if (*exists)
        return true;
    if (session->close_code == AMQP_ACCESS_REFUSED) {
        *exists = session->is_unchecked = true;
        return session_open_channel(session, error);
    }
    if (!error_is(cause, INBOX_ERROR_NOT_FOUND) || session->close_code != AMQP_NOT_FOUND)
        return error_pass(error, &cause);
    if (!topology->declare)
        return error_set(error, INBOX_ERROR_NOT_FOUND, "%s (declare=1 in the URL would create it)",
                         cause->message);
    return session_open_channel(session, error);
}

static bool create_queue(const struct topology *topology, struct session *session, bool is_quorum,
                         GError **error)
{
    amqp_table_entry_t entries[2];
    amqp_table_t arguments = {0, entries};

    if (topology->queue_type)
        entries[arguments.num_entries++] = text_argument("x-queue-type", topology->queue_type);
    if (is_quorum)
        entries[arguments.num_entries++] = number_argument("x-delivery-limit", NO_DELIVERY_LIMIT);
    amqp_queue_declare(session->connection, SESSION_CHANNEL, amqp_cstring_bytes(topology->queue),
                       false, true, false, false, arguments);
    return session_check(session, error);
}

/* Try with a delivery limit first, in case the default type is quorum. Other types refuse it. */
static bool create_queue_of_default_type(const struct topology *topology, struct session *session,
                                         GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (create_queue(topology, session, true, &cause))
        return true;
    if (session->close_code != AMQP_PRECONDITION_FAILED)
        return error_pass(error, &cause);
    return session_open_channel(session, error) && create_queue(topology, session, false, error);
}

static bool ensure_queue(const struct topology *topology, struct session *session, GError **error)
{
    bool exists;

    amqp_queue_declare(session->connection, SESSION_CHANNEL, amqp_cstring_bytes(topology->queue),
                       true, true, false, false, amqp_empty_table);
    if (!check_exists(topology, session, &exists, error))
        return false;
    if (exists)
        return true;
    if (!topology->queue_type)
        return create_queue_of_default_type(topology, session, error);
    return create_queue(topology, session, g_str_equal(topology->queue_type, "quorum"), error);
}

static const char *wanted_exchange_type(const struct topology *topology)
{
    return topology->exchange_type ? topology->exchange_type : "topic";
}

static void declare_exchange(const struct topology *topology, struct session *session, bool passive)
{
    amqp_exchange_declare(session->connection, SESSION_CHANNEL,
                          amqp_cstring_bytes(topology->exchange),
                          amqp_cstring_bytes(wanted_exchange_type(topology)), passive, true, false,
                          false, amqp_empty_table);
}

/*
 * The protocol has no way to ask for an exchange's type. RabbitMQ names it when it refuses a
 * declaration, and compares the type before anything else. `type` is NULL if it does not tell.
 */
static bool find_exchange_type(const struct topology *topology, struct session *session,
                               char **type, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_auto(GStrv) parts = NULL;

    declare_exchange(topology, session, false);
    if (session_check(session, &refusal)) {
        *type = g_strdup(wanted_exchange_type(topology));
        return true;
    }
    if (!session->close_code)
        return error_pass(error, &refusal);
    parts = g_regex_split_simple("arg 'type' .* current is '?([\\w-]+)", refusal->message,
                                 G_REGEX_RAW, 0);
    if (g_strv_length(parts) > 1)
        *type = g_strdup(parts[1]);
    else if (session->close_code == AMQP_PRECONDITION_FAILED &&
             !strstr(refusal->message, "arg 'type'"))
        *type = g_strdup(wanted_exchange_type(topology));
    else
        *type = g_strdup(topology->exchange_type);
    return session_open_channel(session, error);
}

static bool is_pattern(const char *key)
{
    return g_regex_match_simple("(^|\\.)[#*](\\.|$)", key, G_REGEX_RAW, 0);
}

/* Refuse a binding through which nothing would come. `type` may be NULL. */
static bool check_binding(const struct topology *topology, const char *type, const char *key,
                          GError **error)
{
    static const char *const can_take_all[] = {"topic", "fanout", "headers", NULL};

    if (g_strcmp0(type, "direct") == 0 && is_pattern(key))
        return error_set(error, INBOX_ERROR_USAGE,
                         "the exchange '%s' is direct, so it has no wildcards: add the exact "
                         "binding key to the URL as routing_key=KEY",
                         topology->exchange);
    if (topology->has_routing_key || (type && g_strv_contains(can_take_all, type)))
        return true;
    return error_set(error, INBOX_ERROR_USAGE,
                     "the exchange '%s' is of %s%s, so add a binding key to the URL as "
                     "routing_key=KEY (on a topic exchange, # matches every message)",
                     topology->exchange, type ? "type " : "a type that the broker does not reveal",
                     type ? type : "");
}

/* Fanout and headers exchanges ignore the key, and the latter match all when given no headers. */
static bool choose_key(const struct topology *topology, struct session *session,
                       bool exchange_exists, const char **key, GError **error)
{
    g_autofree char *type = NULL;

    *key = topology->routing_key ? topology->routing_key : "#";
    if (!is_pattern(*key))
        return true;
    if (!exchange_exists)
        type = g_strdup(wanted_exchange_type(topology));
    else if (!find_exchange_type(topology, session, &type, error))
        return false;
    if (topology->has_routing_key && !topology->routing_key && g_strcmp0(type, "direct") == 0)
        *key = "";
    return check_binding(topology, type, *key, error);
}

static bool prepare_exchange(const struct topology *topology, struct session *session,
                             const char **key, GError **error)
{
    bool binds = topology->declare && topology->queue;
    bool exists;

    declare_exchange(topology, session, true);
    if (!check_exists(topology, session, &exists, error) ||
        (binds && !choose_key(topology, session, exists, key, error)))
        return false;
    if (exists)
        return true;
    declare_exchange(topology, session, false);
    return session_check(session, error);
}

static bool prepare(const struct topology *topology, struct session *session, GError **error)
{
    const char *key = NULL; /* to bind by, if the URL asks for a binding */

    if ((topology->exchange && !prepare_exchange(topology, session, &key, error)) ||
        (topology->queue && !ensure_queue(topology, session, error)))
        return false;
    if (!key)
        return true;
    amqp_queue_bind(session->connection, SESSION_CHANNEL, amqp_cstring_bytes(topology->queue),
                    amqp_cstring_bytes(topology->exchange), amqp_cstring_bytes(key),
                    amqp_empty_table);
    return session_check(session, error);
}

bool topology_open_session(struct session *session, struct link *link, GError **error)
{
    struct topology topology;

    session_init(session, link);
    return parse(&topology, link->url, error) && session_connect(session, error) &&
           prepare(&topology, session, error);
}
