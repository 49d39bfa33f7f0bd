#include "db/server.h"

#include "base/log.h"
#include "base/units.h"
#include "db/launch.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define GIVE_UP_MS 120000
#define PAUSE_US 20000

/* A pid file can outlive its process; a socket that answers cannot. */
static pid_t listener_pid(const struct home *home)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer = {0};

    if (fd < 0)
        return 0;
    g_strlcpy(address.sun_path, home->socket_path, sizeof address.sun_path);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(fd);
    return peer.pid;
}

pid_t server_ready_pid(const struct home *home)
{
    pid_t pid = listener_pid(home);
    g_autofree char *record = home_read(home, "postmaster.pid");

    return record && strstr(record, "\nready ") ? pid : 0;
}

static bool pause_until(int64_t deadline_ms, const struct home *home, const char *goal,
                        GError **error)
{
    g_usleep(PAUSE_US);
    return clock_ms() < deadline_ms ||
           error_set(error, INBOX_ERROR_UNAVAILABLE, "PostgreSQL has not %s after %ds (see %s)",
                     goal, GIVE_UP_MS / 1000, home->log_path);
}

bool server_start(const struct home *home, GError **error)
{
    int64_t deadline_ms = clock_ms() + GIVE_UP_MS;
    bool launched = false;

    while (!server_ready_pid(home)) {
        int claim = home_claim(home);

        if (claim >= 0) {
            launched = launched ? launch_explain(home, error) : launch_server(home, claim, error);
            close(claim);
            if (!launched)
                return false;
        }
        if (!pause_until(deadline_ms, home, "started", error))
            return false;
    }
    if (launched)
        log_info("db_started", "started PostgreSQL in %s", home->db_path);
    return true;
}

bool server_stop(const struct home *home, GError **error)
{
    int64_t deadline_ms = clock_ms() + GIVE_UP_MS;
    int claim;

    while ((claim = home_claim(home)) < 0) {
        pid_t pid = listener_pid(home);

        if (pid > 0)
            kill(pid, SIGINT);
        if (!pause_until(deadline_ms, home, "stopped", error))
            return false;
    }
    close(claim);
    return true;
}
