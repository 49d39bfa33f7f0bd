#include "transport/servicebus/endpoint.h"

#include <string.h>

#define CONNECTION_STRING "AZURE_SERVICEBUS_CONNECTION_STRING"
#define PLAIN_PORT 5672
#define TLS_PORT 5671

/* A part of NAME=VALUE;NAME=VALUE. NULL if there is none. */
static char *find_part(const char *text, const char *name)
{
    g_auto(GStrv) parts = g_strsplit(text, ";", -1);

    for (char **part = parts; *part; part++) {
        char *equals = strchr(*part, '=');

        if (!equals)
            continue;
        *equals = '\0';
        if (g_ascii_strcasecmp(g_strstrip(*part), name) == 0)
            return g_strdup(g_strstrip(equals + 1));
    }
    return NULL;
}

static bool read_connection_string(struct endpoint *endpoint, const char *text, GError **error)
{
    g_autofree char *uri = find_part(text, "Endpoint");
    g_autofree char *emulator = find_part(text, "UseDevelopmentEmulator");

    endpoint->user = find_part(text, "SharedAccessKeyName");
    endpoint->password = find_part(text, "SharedAccessKey");
    endpoint->address = find_part(text, "EntityPath");
    endpoint->tls = !emulator || g_ascii_strcasecmp(emulator, "true") != 0;
    return (uri && endpoint->user && endpoint->password &&
            g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, &endpoint->host, &endpoint->port,
                                NULL)) ||
           error_set(error, INBOX_ERROR_SETUP,
                     CONNECTION_STRING
                     " must be Endpoint=sb://HOST/;SharedAccessKeyName=NAME;SharedAccessKey=KEY");
}

static bool read_url(struct endpoint *endpoint, const struct url *url, GError **error)
{
    endpoint->tls = !g_str_equal(url->scheme, "amqp1");
    endpoint->user = g_strdup(url->user);
    endpoint->password = g_strdup(url->password);
    return url_split_host(*url->hosts ? url->hosts : "localhost", &endpoint->host, &endpoint->port,
                          error);
}

/* A key is sent only to the namespace that it came with. */
static bool read_azure(struct endpoint *endpoint, const struct url *url, GError **error)
{
    const char *text = g_getenv(CONNECTION_STRING);
    g_autofree char *host = NULL;

    if (url->user && *url->hosts)
        return read_url(endpoint, url, error);
    if (url->user || !text || !*text)
        return error_set(error, INBOX_ERROR_SETUP,
                         "no shared access key: set " CONNECTION_STRING
                         ", or use servicebus://NAME:KEY@HOST/QUEUE");
    if (!read_connection_string(endpoint, text, error) ||
        (*url->hosts && !url_split_host(url->hosts, &host, &endpoint->port, error)))
        return false;
    return !host || g_ascii_strcasecmp(host, endpoint->host) == 0 ||
           error_set(error, INBOX_ERROR_SETUP,
                     CONNECTION_STRING " is for %s, not %s (to name only a queue, write "
                                       "servicebus:///QUEUE)",
                     endpoint->host, host);
}

static bool choose_address(struct endpoint *endpoint, const struct url *url, bool sending,
                           GError **error)
{
    const char *names[] = {url_text(url, "address"), url_text(url, "queue"), url_text(url, "topic"),
                           *url->path ? url->path : NULL};
    const char *subscription = sending ? NULL : url_text(url, "subscription");
    g_autofree char *usual = g_steal_pointer(&endpoint->address);
    const char *name = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (name && names[i])
            return error_set(error, INBOX_ERROR_USAGE,
                             "the URL must have only one of a path, queue=, topic= and address=");
        name = name ? name : names[i];
    }
    if (!name && !usual)
        return error_set(error, INBOX_ERROR_USAGE, "the URL names no queue: add ?queue=NAME");
    endpoint->address = g_strconcat(name ? name : usual, subscription ? "/Subscriptions/" : NULL,
                                    subscription, NULL);
    return true;
}

bool endpoint_parse(struct endpoint *endpoint, const struct url *url, bool sending, GError **error)
{
    endpoint->port = -1;
    endpoint->azure = g_str_equal(url->scheme, "servicebus");
    if (!url_flag(url, "plain_id", &endpoint->plain_id, error) ||
        !(endpoint->azure ? read_azure : read_url)(endpoint, url, error))
        return false;
    if (endpoint->port < 0)
        endpoint->port = endpoint->tls ? TLS_PORT : PLAIN_PORT;
    if (!endpoint->tls && url_text(url, "cacertfile"))
        return error_set(error, INBOX_ERROR_USAGE, "certificates need amqp1s://, not amqp1://");
    return choose_address(endpoint, url, sending, error);
}

void endpoint_clear(struct endpoint *endpoint)
{
    g_free(endpoint->host);
    g_free(endpoint->user);
    g_free(endpoint->password);
    g_free(endpoint->address);
}
