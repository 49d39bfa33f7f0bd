#include "os/tcp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

typedef struct addrinfo addrinfo_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo_t, freeaddrinfo)

static char *join(const char *host, const char *port)
{
    return strchr(host, ':') ? g_strconcat("[", host, "]:", port, NULL)
                             : g_strconcat(host, ":", port, NULL);
}

static bool is_localhost(const char *host)
{
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

int tcp_listen(const char *host, int port, GError **error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    g_autofree char *service = g_strdup_printf("%d", port);
    g_autofree char *text = join(host, service);
    g_autoptr(addrinfo_t) address = NULL;
    int fd;

    if (getaddrinfo(is_localhost(host) ? "127.0.0.1" : host, service, &hints, &address)) {
        error_set(error, INBOX_ERROR_USAGE, "'%s' is not an IP address", host);
        return -1;
    }
    fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error_set(error, INBOX_ERROR_SETUP, "cannot listen on %s: %s", text, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

char *tcp_describe(int fd, const char *host)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    char port[NI_MAXSERV] = "";

    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0)
        getnameinfo((struct sockaddr *)&address, length, NULL, 0, port, sizeof port,
                    NI_NUMERICSERV);
    return join(host, port);
}

bool tcp_is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;

    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return is_localhost(host);
}
