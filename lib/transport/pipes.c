#include "transport/pipes.h"

#include "base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void pipes_init(struct pipes *pipes, int out_fd, size_t line_limit)
{
    lines_init(&pipes->in, line_limit);
    writer_init_inherited(&pipes->out, out_fd);
    /* Room for a whole batch saves both ends most of their wake-ups. */
    fcntl(out_fd, F_SETPIPE_SZ, (int)MIB);
}

void pipes_read(struct pipes *pipes)
{
    struct pollfd in = {.fd = STDIN_FILENO, .events = POLLIN};

    if (!pipes->in.ended && poll(&in, 1, 0) > 0)
        lines_read(&pipes->in, STDIN_FILENO);
}

void pipes_write(struct pipes *pipes, struct link *link)
{
    bool was_open = pipes->out.fd >= 0;

    writer_write(&pipes->out);
    if (writer_backlog(&pipes->out))
        link_wake_on(link, pipes->out.fd, POLLOUT);
    else if (was_open && pipes->out.fd < 0)
        link_wake_within(link, 0);
}

void pipes_clear(struct pipes *pipes)
{
    writer_clear(&pipes->out);
    lines_clear(&pipes->in);
}
