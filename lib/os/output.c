#include "os/output.h"

#include "base/units.h"
#include "os/signals.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

static bool wait_for_room(int fd, struct output_wait *wait)
{
    struct pollfd fds[] = {{.fd = fd, .events = POLLOUT},
                           {.fd = signals_stop_fd(), .events = POLLIN}};
    int64_t since_ms;

    if (poll(fds, 1, 0) > 0)
        return true;
    since_ms = clock_ms();
    poll(fds, 2, -1);
    if (!fds[0].revents) {
        if (!wait->deadline_ms || wait->is_renewed)
            wait->deadline_ms = clock_ms() + wait->give_up_ms;
        poll(fds, 1, (int)CLAMP(wait->deadline_ms - clock_ms(), 0, G_MAXINT));
    }
    wait->stalled_ms += clock_ms() - since_ms;
    return fds[0].revents;
}

/*
 * The descriptor is shared with other processes, so it must stay blocking. A pipe that polls as
 * writable has room for PIPE_BUF bytes, so a write of that size does not block.
 */
int output_write(int fd, struct span bytes, struct output_wait *wait)
{
    while (bytes.length) {
        ssize_t written;

        if (!wait_for_room(fd, wait))
            return ETIMEDOUT;
        written = write(fd, bytes.data, MIN(bytes.length, PIPE_BUF));
        if (written >= 0)
            bytes = (struct span){bytes.data + written, bytes.length - (size_t)written};
        else if (errno != EINTR && errno != EAGAIN)
            return errno;
    }
    return 0;
}
