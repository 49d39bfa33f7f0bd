#include "serve/peer.h"

#include <glib.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK_INTERFACE 1
#define EVERY_UID "4294967295\n" /* how uid_map ends in a user namespace that maps every uid */

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static void copy_address(const union address *from, uint32_t *address, uint16_t *port)
{
    if (from->any.sa_family == AF_INET) {
        *address = from->four.sin_addr.s_addr;
        *port = from->four.sin_port;
    } else {
        memcpy(address, &from->six.sin6_addr, sizeof from->six.sin6_addr);
        *port = from->six.sin6_port;
    }
}

/* The peer's socket has the addresses of ours, the other way round. */
static bool describe_peer(int fd, struct inet_diag_req_v2 *wanted)
{
    union address ours = {0};
    union address theirs = {0};

    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}) < 0)
        return false;
    *wanted = (struct inet_diag_req_v2){
        .sdiag_family = (uint8_t)ours.any.sa_family,
        .sdiag_protocol = IPPROTO_TCP,
        .id.idiag_if = LOOPBACK_INTERFACE,
        .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    copy_address(&theirs, wanted->id.idiag_src, &wanted->id.idiag_sport);
    copy_address(&ours, wanted->id.idiag_dst, &wanted->id.idiag_dport);
    return true;
}

/* See sock_diag(7). The kernel has answered by the time that send() returns. */
static bool find_socket(const struct inet_diag_req_v2 *wanted, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        *wanted,
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    bool answered;

    if (fd < 0)
        return false;
    answered = send(fd, &request, sizeof request, 0) == sizeof request &&
               recv(fd, &answer, sizeof answer, 0) == sizeof answer;
    close(fd);
    *found = answer.body;
    return answered && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

/*
 * A socket that its process has closed has no inode, and may be reported as root's. With no such
 * connection at all, the kernel answers with any socket that listens on the peer's port.
 */
static bool is_open_connection(const struct inet_diag_msg *found)
{
    return found->idiag_inode &&
           (found->idiag_state == TCP_ESTABLISHED || found->idiag_state == TCP_FIN_WAIT1 ||
            found->idiag_state == TCP_FIN_WAIT2);
}

/* In a user namespace, all unmapped users appear as one uid, the overflow uid (nobody). */
static bool may_be_unmapped(uid_t uid)
{
    g_autofree char *shared = NULL;
    g_autofree char *map = NULL;

    if (g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
        g_str_has_suffix(map, " " EVERY_UID))
        return false;
    return !g_file_get_contents("/proc/sys/kernel/overflowuid", &shared, NULL, NULL) ||
           g_ascii_strtoull(shared, NULL, 10) == uid;
}

enum peer peer_identify(int fd)
{
    struct inet_diag_req_v2 wanted;
    struct inet_diag_msg found;

    if (!describe_peer(fd, &wanted) || !find_socket(&wanted, &found) || !is_open_connection(&found))
        return PEER_UNKNOWN;
    if (found.idiag_uid != geteuid())
        return PEER_OTHER_USER;
    return may_be_unmapped(found.idiag_uid) ? PEER_UNKNOWN : PEER_OUR_USER;
}
