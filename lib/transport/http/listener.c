#include "transport/http/listener.h"

#include "os/tcp.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define HANDOVER_TIMEOUT_S 5

/* A message that passes both of a listener's descriptors. SCM_RIGHTS needs one byte of data too. */
struct handover {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct listener))];
};

static struct msghdr *prepare(struct handover *handover)
{
    *handover = (struct handover){
        .message = {.msg_iov = &handover->part,
                    .msg_iovlen = 1,
                    .msg_control = handover->control,
                    .msg_controllen = sizeof handover->control},
        .part = {&handover->byte, 1},
    };
    return &handover->message;
}

/* An abstract socket name needs no file, and vanishes with the last process that has it open. */
static struct sockaddr_un address_for(const char *host, int port, const char *identity)
{
    g_autofree char *whole = g_strdup_printf("%s %d %s", host, port, identity);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "inbox-http/%s", digest);
    return address;
}

/* Any user can bind an abstract name or connect to it, so the peer must be checked. */
static bool is_our_user(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static bool take_over(struct listener *listener, const struct sockaddr_un *address)
{
    const struct timeval timeout = {.tv_sec = HANDOVER_TIMEOUT_S};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct handover handover;
    const struct cmsghdr *control = NULL;

    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0 && is_our_user(fd) &&
        recvmsg(fd, prepare(&handover), MSG_CMSG_CLOEXEC) == 1)
        control = CMSG_FIRSTHDR(&handover.message);
    close(fd);
    if (!control || control->cmsg_len != CMSG_LEN(sizeof *listener))
        return false;
    memcpy(listener, CMSG_DATA(control), sizeof *listener);
    return true;
}

static int offer(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 ||
        (bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 && listen(fd, 8) == 0))
        return fd;
    close(fd);
    return -1;
}

bool listener_join(struct listener *listener, const char *host, int port, const char *identity,
                   GError **error)
{
    struct sockaddr_un address = address_for(host, port, identity);

    *listener = (struct listener){-1, -1};
    if (port && take_over(listener, &address))
        return true;
    listener->fd = tcp_listen(host, port, error);
    if (port && listener->fd >= 0)
        listener->handover_fd = offer(&address);
    return listener->fd >= 0;
}

void listener_share(const struct listener *listener)
{
    int fd = accept4(listener->handover_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct handover handover;
    struct cmsghdr *control = CMSG_FIRSTHDR(prepare(&handover));

    if (fd < 0)
        return;
    control->cmsg_len = CMSG_LEN(sizeof *listener);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), listener, sizeof *listener);
    if (is_our_user(fd))
        sendmsg(fd, &handover.message, MSG_NOSIGNAL);
    close(fd);
}

/* Close the port first, so that a process whose handover fails finds the port free. */
void listener_leave(struct listener *listener)
{
    if (listener->fd >= 0)
        close(listener->fd);
    if (listener->handover_fd >= 0)
        close(listener->handover_fd);
    *listener = (struct listener){-1, -1};
}
