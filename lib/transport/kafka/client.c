#include "transport/kafka/client.h"

#include "base/log.h"
#include "base/units.h"
#include "transport/kafka/token.h"
#include "transport/transport.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PROBE_MS 250

/* Before 2.6.1 librdkafka repeats its own nonce in SCRAM's last message, which Kafka 3 let pass. */
#define SCRAM_FIXED_IN 0x02060100

void client_fail(struct client *client, enum inbox_error code, const char *reason)
{
    if (!client->failure)
        error_set(&client->failure, code, "Kafka: %s", reason);
}

/* A login or handshake that was merely cut off has the same code as one that was refused. */
static bool was_cut_off(const char *reason)
{
    return strstr(reason, "Broker transport failure") || strstr(reason, "Timed out");
}

static bool is_forbidden(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
}

/* After a fatal error this client is unusable, but a new one may work. */
static void note_fatal_error(struct client *client)
{
    char reason[512] = "";
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(client->kafka, reason, sizeof reason);

    client_fail(client, is_forbidden(code) ? INBOX_ERROR_SETUP : INBOX_ERROR_UNAVAILABLE, reason);
}

static void note_refused_login(struct client *client, const char *reason)
{
    g_autofree char *explained = NULL;

    if (client->uses_token)
        renewal_note_refusal();
    /* A handshake fails if the broker lacks the mechanism, before any password is tried. */
    if (client->scram_is_flawed && !strstr(reason, "handshake failed"))
        explained = g_strdup_printf("%s; the password may be right: Kafka 4 refuses every SCRAM "
                                    "login from librdkafka before 2.6.1, and this is %s",
                                    reason, rd_kafka_version_str());
    client_fail(client, INBOX_ERROR_SETUP, explained ? explained : reason);
}

void client_note_error(struct client *client, rd_kafka_resp_err_t code, const char *reason)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
        client->in_doubt = true;
        return;
    case RD_KAFKA_RESP_ERR__FATAL:
        note_fatal_error(client);
        return;
    case RD_KAFKA_RESP_ERR__SSL:
        if (strstr(reason, "certificate"))
            client_fail(client, INBOX_ERROR_SETUP, reason);
        break;
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
        if (!was_cut_off(reason))
            note_refused_login(client, reason);
        break;
    default:
        if (is_forbidden(code) || code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
            client_fail(client, INBOX_ERROR_SETUP, reason);
        break;
    }
    g_free(client->last_error);
    client->last_error = g_strdup(reason);
}

static void on_error(G_GNUC_UNUSED rd_kafka_t *kafka, int code, const char *reason, void *client)
{
    client_note_error(client, code, reason);
}

static void on_log(G_GNUC_UNUSED const rd_kafka_t *kafka, G_GNUC_UNUSED int level,
                   const char *facility, const char *note)
{
    log_info("kafka_log", "%s: %s", facility, note);
}

static bool set(struct client *client, const char *name, const char *value, GError **error)
{
    char cause[512];

    return rd_kafka_conf_set(client->settings, name, value, cause, sizeof cause) ==
               RD_KAFKA_CONF_OK ||
           (url_may_quote(client->link->url, name, error) &&
            error_set(error, INBOX_ERROR_USAGE, "the URL's %s: %s", name, cause));
}

static bool set_login(struct client *client, const struct url *url, GError **error)
{
    if (url_text(url, "token_command"))
        return set(client, "security.protocol", "sasl_ssl", error) &&
               set(client, "sasl.mechanism", "OAUTHBEARER", error);
    return !url->user || (set(client, "security.protocol", "sasl_ssl", error) &&
                          set(client, "sasl.mechanism", "PLAIN", error) &&
                          set(client, "sasl.username", url->user, error) &&
                          set(client, "sasl.password", url->password ? url->password : "", error));
}

static bool pass_parameters(struct client *client, const struct url *url, GError **error)
{
    static const char *const own[] = {"topic",      "group",         "offset_id",
                                      "partitions", "token_command", NULL};
    GHashTableIter each;
    void *name;
    void *value;

    g_hash_table_iter_init(&each, url->parameters);
    while (g_hash_table_iter_next(&each, &name, &value)) {
        if (!g_strv_contains(own, name) && !g_strv_contains(transport_parameters, name) &&
            !set(client, name, value, error))
            return false;
    }
    return true;
}

char *client_get_setting(const struct client *client, const char *name)
{
    char value[64];
    size_t size = sizeof value;

    return rd_kafka_conf_get(client->settings, name, value, &size) == RD_KAFKA_CONF_OK
               ? g_strdup(value)
               : NULL;
}

/* Asking librdkafka covers every name that it has for a setting, and every spelling of a value. */
static bool check_fixed(const struct client *client, const struct client_setting *setting,
                        GError **error)
{
    g_autofree char *value = client_get_setting(client, setting->name);

    return !value || g_str_equal(value, setting->value) ||
           error_set(error, INBOX_ERROR_USAGE,
                     "the URL cannot change %s from %s, because messages could be lost",
                     setting->name, setting->value);
}

static bool is_set_to(const struct client *client, const char *name, const char *start)
{
    g_autofree char *value = client_get_setting(client, name);

    return value && span_begins_like(span_of(value), start);
}

/* Call once all settings are made. With no source of tokens, librdkafka would wait silently. */
static bool choose_login(struct client *client, const struct url *url, GError **error)
{
    const char *command = url_text(url, "token_command");
    bool is_sasl = is_set_to(client, "security.protocol", "sasl");
    bool needs_token = is_sasl && is_set_to(client, "sasl.mechanisms", "OAUTHBEARER") &&
                       !is_set_to(client, "sasl.oauthbearer.method", "oidc") &&
                       !is_set_to(client, "enable.sasl.oauthbearer.unsecure.jwt", "true");

    client->scram_is_flawed =
        is_set_to(client, "sasl.mechanisms", "SCRAM") && rd_kafka_version() < SCRAM_FIXED_IN;
    client->uses_token = command;
    if (!command)
        return !needs_token || error_set(error, INBOX_ERROR_USAGE,
                                         "OAUTHBEARER needs a token: add &token_command=COMMAND");
    if (!needs_token || url->user)
        return error_set(error, INBOX_ERROR_USAGE,
                         "token_command logs in with OAUTHBEARER, over sasl_ssl or "
                         "sasl_plaintext; remove the URL's other login or protocol");
    return token_use_command(command, error);
}

bool client_configure(struct client *client, struct link *link,
                      const struct client_setting *settings, GError **error)
{
    const struct url *url = link->url;

    client->link = link;
    client->settings = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(client->settings, client);
    rd_kafka_conf_set_error_cb(client->settings, on_error);
    rd_kafka_conf_set_log_cb(client->settings, on_log);
    if (!*url->hosts || *url->path || !url_text(url, "topic"))
        return error_set(error, INBOX_ERROR_USAGE, "the URL must be kafka://HOSTS?topic=NAME");
    for (const struct client_setting *setting = settings; setting->name; setting++)
        set(client, setting->name, setting->value, NULL);
    if (!set(client, "client.id", "inbox-kafka", error) ||
        !set(client, "allow.auto.create.topics", "false", error) ||
        !set(client, "bootstrap.servers", url->hosts, error) || !set_login(client, url, error) ||
        !pass_parameters(client, url, error))
        return false;
    for (const struct client_setting *setting = settings; setting->name; setting++) {
        if (setting->fixed && !check_fixed(client, setting, error))
            return false;
    }
    return choose_login(client, url, error);
}

/*
 * What the cluster says of a topic; a negative code if it does not answer. Asked about no topic in
 * particular, librdkafka would let the cluster create those that it has used.
 */
static rd_kafka_resp_err_t probe(struct client *client, rd_kafka_topic_t *topic, int timeout_ms,
                                 int *partitions)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->kafka, false, topic, &metadata, timeout_ms);

    if (code)
        return code;
    if (metadata->topic_cnt)
        code = metadata->topics[0].err;
    if (partitions)
        *partitions = metadata->topic_cnt ? metadata->topics[0].partition_cnt : 0;
    rd_kafka_metadata_destroy(metadata);
    return code;
}

static bool report_unreachable(const struct client *client, rd_kafka_resp_err_t code,
                               GError **error)
{
    return error_set(error, INBOX_ERROR_UNAVAILABLE, "Kafka at %s: %s", client->link->url->hosts,
                     client->last_error ? client->last_error : rd_kafka_err2str(code));
}

/* Use short tries, to see a refused login at once. Retry an unknown topic: it may be brand new. */
static rd_kafka_resp_err_t await_topic(struct client *client, rd_kafka_topic_t *topic)
{
    int64_t deadline_ms = clock_ms() + LINK_TIMEOUT_MS;
    rd_kafka_resp_err_t code;

    for (int timeout_ms = PROBE_MS; (code = probe(client, topic, timeout_ms, NULL));
         timeout_ms *= 2) {
        rd_kafka_poll(client->kafka, code < 0 ? 0 : timeout_ms);
        if (code > 0)
            client_note_error(client, code, rd_kafka_err2str(code));
        if (client->failure || clock_ms() >= deadline_ms)
            break;
        timeout_ms = (int)MIN(timeout_ms, MAX(deadline_ms - clock_ms(), PROBE_MS) / 2);
    }
    return code;
}

static bool find_topic(struct client *client, const char *name, GError **error)
{
    rd_kafka_topic_t *topic = *name ? rd_kafka_topic_new(client->kafka, name, NULL) : NULL;
    rd_kafka_resp_err_t code;

    if (!topic)
        return error_set(error, INBOX_ERROR_USAGE, "cannot use the topic '%s' with these settings",
                         name);
    g_clear_pointer(&client->topic, rd_kafka_topic_destroy);
    client->topic = topic;
    code = await_topic(client, topic);
    if (client->failure)
        return error_pass(error, &client->failure);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return error_set(error, INBOX_ERROR_NOT_FOUND, "Kafka at %s has no topic '%s'",
                         client->link->url->hosts, name);
    return !code || report_unreachable(client, code, error);
}

bool client_count_partitions(struct client *client, const char *topic, int *count, GError **error)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client->kafka, topic, NULL);
    rd_kafka_resp_err_t code = probe(client, handle, LINK_TIMEOUT_MS, count);

    rd_kafka_topic_destroy(handle);
    return !code || report_unreachable(client, code, error);
}

static void watch_events(struct client *client, rd_kafka_type_t type)
{
    static const uint64_t one = 1;

    if (type == RD_KAFKA_CONSUMER)
        rd_kafka_poll_set_consumer(client->kafka);
    client->events = type == RD_KAFKA_CONSUMER ? rd_kafka_queue_get_consumer(client->kafka)
                                               : rd_kafka_queue_get_main(client->kafka);
    client->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    rd_kafka_queue_io_event_enable(client->events, client->wake_fd, &one, sizeof one);
}

bool client_connect(struct client *client, rd_kafka_type_t type, char *const *topics,
                    GError **error)
{
    char cause[512];

    if (client->uses_token && !renewal_await(client->link, error))
        return false;
    client->kafka = rd_kafka_new(type, client->settings, cause, sizeof cause);
    if (!client->kafka)
        return error_set(error, INBOX_ERROR_SETUP, "Kafka: %s", cause);
    client->settings = NULL;
    if (client->uses_token && !token_hand_over(client->kafka, error))
        return false;
    for (; *topics; topics++) {
        if (!find_topic(client, *topics, error))
            return false;
    }
    client->in_doubt = false;
    watch_events(client, type);
    return true;
}

void client_listen(struct client *client)
{
    eventfd_t count;

    if (client->uses_token && renewal_step(client->link) && !client->failure)
        token_hand_over(client->kafka, &client->failure);
    eventfd_read(client->wake_fd, &count);
    link_wake_on(client->link, client->wake_fd, POLLIN);
    /* A consumer that is not polled loses its place in the group. */
    link_wake_within(client->link, 1000);
}

bool client_check(struct client *client, GError **error)
{
    rd_kafka_resp_err_t code;

    if (client->failure)
        return error_pass(error, &client->failure);
    if (!client->in_doubt)
        return true;
    /* librdkafka also reports all brokers down when one has only closed an idle connection. */
    client->in_doubt = false;
    code = probe(client, client->topic, LINK_TIMEOUT_MS, NULL);
    /* The login may have been refused. That error is still queued, and is lost with the client. */
    if (code < 0 && client->uses_token)
        renewal_note_refusal();
    return code >= 0 || report_unreachable(client, code, error);
}

void client_close(struct client *client)
{
    if (client->events) {
        rd_kafka_queue_io_event_enable(client->events, -1, NULL, 0);
        rd_kafka_queue_destroy(client->events);
        close(client->wake_fd);
    }
    g_clear_pointer(&client->topic, rd_kafka_topic_destroy);
    if (client->kafka)
        rd_kafka_destroy_flags(client->kafka, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    if (client->settings)
        rd_kafka_conf_destroy(client->settings);
    g_free(client->last_error);
    g_clear_error(&client->failure);
}
