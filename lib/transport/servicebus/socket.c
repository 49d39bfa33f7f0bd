#include "transport/servicebus/socket.h"

#include "transport/link.h"

#include <errno.h>
#include <glib-unix.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

static int connect_to(const struct addrinfo *address)
{
    static const struct timeval timeout = {.tv_sec = LINK_TIMEOUT_MS / 1000};
    static const int yes = 1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int cause;

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return fd;
    cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    errno = cause;
    return -1;
}

int socket_connect(const char *host, int port, GError **error)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo *addresses = NULL;
    int status = getaddrinfo(host, service, &hints, &addresses);
    int fd = -1;

    for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
        fd = connect_to(each);
    if (fd < 0)
        error_set(error, INBOX_ERROR_UNAVAILABLE, "the broker at %s:%d: %s", host, port,
                  status ? gai_strerror(status) : g_strerror(errno));
    else
        g_unix_set_fd_nonblocking(fd, true, NULL);
    if (addresses)
        freeaddrinfo(addresses);
    return fd;
}

static bool note_failure(pn_connection_driver_t *driver)
{
    if (errno == EAGAIN || errno == EINTR)
        return false;
    pn_connection_driver_errorf(driver, "proton:io", "%s", g_strerror(errno));
    pn_connection_driver_close(driver);
    return true;
}

bool socket_read(int fd, pn_connection_driver_t *driver)
{
    pn_rwbytes_t room = pn_connection_driver_read_buffer(driver);
    ssize_t count;

    if (!room.size)
        return false;
    count = read(fd, room.start, room.size);
    if (count < 0)
        return note_failure(driver);
    if (count == 0)
        pn_connection_driver_close(driver);
    else
        pn_connection_driver_read_done(driver, (size_t)count);
    return true;
}

bool socket_write(int fd, pn_connection_driver_t *driver)
{
    pn_bytes_t pending = pn_connection_driver_write_buffer(driver);
    ssize_t count;

    if (!pending.size)
        return false;
    count = write(fd, pending.start, pending.size);
    if (count < 0)
        return note_failure(driver);
    pn_connection_driver_write_done(driver, (size_t)count);
    return true;
}
