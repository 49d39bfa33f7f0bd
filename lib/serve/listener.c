#include "serve/listener.h"

#include "base/log.h"
#include "os/tcp.h"

#include <string.h>

static bool split(const char *text, char **host, int *port, GError **error)
{
    g_autofree char *url =
        g_strconcat("http://", strchr(text, ':') ? "" : "127.0.0.1:", text, NULL);

    if (strpbrk(text, "/@?#") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, host, port, NULL) || *port < 0 || !**host)
        return error_set(error, INBOX_ERROR_USAGE,
                         "--listen: '%s' is not ADDRESS:PORT, such as 127.0.0.1:8080 or [::1]:8080",
                         text);
    return true;
}

int listener_open(const char *text, bool guarded, GError **error)
{
    g_autofree char *host = NULL;
    g_autofree char *address = NULL;
    int port = 0;
    int fd;

    if (!split(text, &host, &port, error) || !host)
        return -1;
    if (!guarded && !tcp_is_loopback(host)) {
        error_set(error, INBOX_ERROR_USAGE,
                  "%s is not a loopback address, so clients must authenticate: set INBOX_TOKEN",
                  host);
        return -1;
    }
    fd = tcp_listen(host, port, error);
    if (fd < 0) {
        g_prefix_error(error, "--listen: ");
        return -1;
    }
    address = tcp_describe(fd, host);
    log_info("listening", "listening on http://%s/", address);
    return fd;
}
