#include "process/keeper.h"

#include "base/log.h"
#include "os/watchdog.h"
#include "store/listen.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Of an unrenewed lease, in percent: TERM from the worker, then KILL from the watchdog. */
#define TERM_AT 80
#define KILL_AT 90

/* A run that ends by itself is often over before it needs a second connection. */
#define ONE_OFF_DELAY_MS 200

struct keeper {
    const struct process_options *options;
    GThread *thread;
    int bell_fd;

    /* The thread's. */
    struct store *store;
    int failures;

    GMutex lock; /* over the rest */
    struct worker_identity holder;
    int64_t renewed_ms; /* 0 while nothing is held */
    int64_t next_ms;
    bool quitting;
    struct keeper_report report;
};

static void set_renewed(struct keeper *keeper, int64_t at_ms)
{
    keeper->renewed_ms = at_ms;
    watchdog_set_deadline(at_ms ? at_ms + keeper->options->lease_ms * KILL_AT / 100 : 0);
}

static void renew(struct keeper *keeper, const struct worker_identity *holder)
{
    g_autoptr(GError) error = NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = NULL;
    bool was_listening = store_listening_fd(keeper->store) >= 0;
    bool connected = store_listen(keeper->store, &error);
    int64_t before_ms = clock_ms();
    enum run_state state;
    bool renewed = connected && store_renew(keeper->store, holder, &state, &error);

    locker = g_mutex_locker_new(&keeper->lock);
    if (!keeper->renewed_ms || !g_str_equal(holder->id, keeper->holder.id))
        return;
    keeper->failures = renewed ? 0 : keeper->failures + 1;
    keeper->next_ms = before_ms + keeper->options->heartbeat_ms;
    keeper->report.work |= connected && !was_listening; /* what came meanwhile went unheard */
    if (renewed) {
        set_renewed(keeper, before_ms);
        keeper->report.has_state = true;
        keeper->report.state = state;
    } else if (error_is(error, INBOX_ERROR_FENCED)) {
        keeper->report.fenced = true;
    } else {
        keeper->next_ms =
            clock_ms() + MIN(reconnect_delay_ms(keeper->failures), keeper->options->lease_ms / 20);
        log_info("heartbeat_failed", "%s", error->message);
    }
    g_main_context_wakeup(NULL);
}

static void hear(struct keeper *keeper)
{
    bool was_listening = store_listening_fd(keeper->store) >= 0;
    enum news news = store_news(keeper->store, keeper->options->inbox);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);

    /* A renewal learns the state, and connects again if need be. */
    if (news & NEWS_STATE || (was_listening && store_listening_fd(keeper->store) < 0))
        keeper->next_ms = 0;
    if (news) {
        keeper->report.work = true;
        g_main_context_wakeup(NULL);
    }
}

static void rest(struct keeper *keeper, int64_t wait_ms)
{
    struct pollfd fds[] = {{.fd = keeper->bell_fd, .events = POLLIN},
                           {.fd = store_listening_fd(keeper->store), .events = POLLIN}};
    eventfd_t rings;

    poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, G_MAXINT));
    if (fds[0].revents)
        eventfd_read(keeper->bell_fd, &rings);
}

static void *keep(void *data)
{
    struct keeper *keeper = data;

    for (;;) {
        struct worker_identity holder;
        int64_t wait_ms;
        bool quitting;

        g_mutex_lock(&keeper->lock);
        holder = keeper->holder;
        wait_ms = keeper->renewed_ms ? keeper->next_ms - clock_ms() : G_MAXINT;
        quitting = keeper->quitting;
        g_mutex_unlock(&keeper->lock);
        if (quitting)
            return NULL;
        if (wait_ms <= 0)
            renew(keeper, &holder);
        else
            rest(keeper, wait_ms);
        hear(keeper);
    }
}

struct keeper *keeper_new(const struct process_options *options)
{
    struct keeper *keeper = g_new0(struct keeper, 1);

    keeper->options = options;
    keeper->bell_fd = eventfd(0, EFD_CLOEXEC);
    keeper->store = store_new(options->db);
    store_set_deadline(keeper->store, CLAMP(options->lease_ms / 6, 1000, 5000));
    g_mutex_init(&keeper->lock);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    g_mutex_lock(&keeper->lock);
    keeper->quitting = true;
    g_mutex_unlock(&keeper->lock);
    eventfd_write(keeper->bell_fd, 1);
    store_interrupt(keeper->store);
    if (keeper->thread)
        g_thread_join(keeper->thread);
    store_free(keeper->store);
    close(keeper->bell_fd);
    g_mutex_clear(&keeper->lock);
    g_free(keeper);
}

void keeper_hold(struct keeper *keeper, const struct worker_identity *holder, int64_t since_ms)
{
    const struct process_options *options = keeper->options;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);

    keeper->holder = *holder;
    keeper->report.fenced = false;
    keeper->next_ms =
        since_ms +
        (process_is_one_off(options) ? MIN(ONE_OFF_DELAY_MS, options->heartbeat_ms / 2) : 0);
    set_renewed(keeper, since_ms);
    watchdog_forget();
    eventfd_write(keeper->bell_fd, 1);
    if (!keeper->thread)
        keeper->thread = g_thread_new("keeper", keep, keeper);
}

void keeper_release(struct keeper *keeper)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);

    keeper->report.fenced = false;
    set_renewed(keeper, 0);
}

int64_t keeper_safe_until_ms(struct keeper *keeper)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);

    return keeper->renewed_ms ? keeper->renewed_ms + keeper->options->lease_ms * TERM_AT / 100 : 0;
}

struct keeper_report keeper_take_report(struct keeper *keeper)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    struct keeper_report report = keeper->report;

    keeper->report = (struct keeper_report){0};
    return report;
}
