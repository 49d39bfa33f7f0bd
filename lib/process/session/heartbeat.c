#include "process/session/heartbeat.h"

#include "base/log.h"
#include "os/watchdog.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The watchdog sends KILL when this percentage of the lease has passed without a renewal. */
#define KILL_AT 90

struct heartbeat {
    const struct process_options *options;
    GThread *thread;
    int bell_fd;

    /* Only the thread uses these. */
    struct store *store;
    int failures;

    GMutex lock; /* guards the members below */
    enum {
        HEARTBEAT_STOPPED,
        HEARTBEAT_STARTED,
        HEARTBEAT_BEATING, /* it has tried to renew */
        HEARTBEAT_QUITTING,
    } state;
    struct worker_identity worker;
    int64_t next_ms;
    struct heartbeat_report report;
};

static void renew(struct heartbeat *heartbeat, const struct worker_identity *worker)
{
    const struct process_options *options = heartbeat->options;
    struct heartbeat_report *report = &heartbeat->report;
    g_autoptr(GError) error = NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = NULL;
    bool was_listening = store_listening_fd(heartbeat->store) >= 0;
    bool connected = store_listen(heartbeat->store, &error);
    int64_t before_ms = clock_ms();
    struct renewal renewal = {0};
    bool renewed = connected && store_renew(heartbeat->store, worker, &renewal, &error);

    locker = g_mutex_locker_new(&heartbeat->lock);
    report->work_news.missed_some |= connected && !was_listening;
    if (heartbeat->state != HEARTBEAT_BEATING || !g_str_equal(worker->id, heartbeat->worker.id)) {
        renewal_clear(&renewal);
        return;
    }
    heartbeat->failures = renewed ? 0 : heartbeat->failures + 1;
    heartbeat->next_ms = before_ms + options->heartbeat_ms;
    if (renewed) {
        watchdog_set_deadline(before_ms + options->lease_ms * KILL_AT / 100);
        report->renewed_ms = before_ms;
        renewal_clear(&report->renewal);
        report->renewal = renewal;
    } else if (!error_is(error, INBOX_ERROR_FENCED)) {
        heartbeat->next_ms =
            clock_ms() + MIN(reconnect_delay_ms(heartbeat->failures), options->lease_ms / 20);
        log_info("heartbeat_failed", "%s", error->message);
    }
    g_clear_error(&report->error);
    report->error = g_steal_pointer(&error);
    g_main_context_wakeup(NULL);
}

static void fold(struct work_news *work_news, const struct news *news)
{
    if (news->kind != NEWS_LOOK) {
        work_news->woke_after = true;
        return;
    }
    work_news->woke_before |= work_news->woke_after;
    work_news->woke_after = false;
    work_news->has_look = true;
    work_news->look = news->look;
    work_news->look_ms = clock_ms();
}

/*
 * Take in notifications. Renew at once after a change of state or a lost connection, since a
 * renewal learns the inbox's state, limits and holds, and connects again if need be.
 */
static void hear(struct heartbeat *heartbeat, const struct worker_identity *worker)
{
    bool was_listening = store_listening_fd(heartbeat->store) >= 0;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    struct news news;

    while (store_next_news(heartbeat->store, worker, &news)) {
        if (news.kind == NEWS_STATE)
            heartbeat->next_ms = 0;
        fold(&heartbeat->report.work_news, &news);
        g_main_context_wakeup(NULL);
    }
    if (was_listening && store_listening_fd(heartbeat->store) < 0)
        heartbeat->next_ms = 0;
}

static void rest(struct heartbeat *heartbeat, int64_t wait_ms)
{
    struct pollfd fds[] = {{.fd = heartbeat->bell_fd, .events = POLLIN},
                           {.fd = store_listening_fd(heartbeat->store), .events = POLLIN}};
    eventfd_t rings;

    poll(fds, G_N_ELEMENTS(fds), (int)MIN(wait_ms, G_MAXINT));
    if (fds[0].revents)
        eventfd_read(heartbeat->bell_fd, &rings);
}

/* How long until the next renewal, or -1 if the thread should end. */
static int64_t plan(struct heartbeat *heartbeat, struct worker_identity *worker)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    int64_t wait_ms = MAX(heartbeat->next_ms - clock_ms(), 0);

    *worker = heartbeat->worker;
    if (heartbeat->state == HEARTBEAT_QUITTING)
        return -1;
    if (heartbeat->state == HEARTBEAT_STOPPED)
        return G_MAXINT;
    if (wait_ms == 0)
        heartbeat->state = HEARTBEAT_BEATING;
    return wait_ms;
}

static void *beat(void *data)
{
    struct heartbeat *heartbeat = data;
    struct worker_identity worker;
    int64_t wait_ms;

    while ((wait_ms = plan(heartbeat, &worker)) >= 0) {
        if (wait_ms == 0)
            renew(heartbeat, &worker);
        else
            rest(heartbeat, wait_ms);
        hear(heartbeat, &worker);
    }
    return NULL;
}

struct heartbeat *heartbeat_new(const struct process_options *options)
{
    struct heartbeat *heartbeat = g_new0(struct heartbeat, 1);

    heartbeat->options = options;
    heartbeat->bell_fd = eventfd(0, EFD_CLOEXEC);
    heartbeat->store = store_new(options->db);
    store_set_deadline(heartbeat->store, CLAMP(options->lease_ms / 6, 1000, 5000));
    g_mutex_init(&heartbeat->lock);
    return heartbeat;
}

void heartbeat_free(struct heartbeat *heartbeat)
{
    g_mutex_lock(&heartbeat->lock);
    heartbeat->state = HEARTBEAT_QUITTING;
    g_mutex_unlock(&heartbeat->lock);
    eventfd_write(heartbeat->bell_fd, 1);
    store_interrupt(heartbeat->store);
    if (heartbeat->thread)
        g_thread_join(heartbeat->thread);
    store_free(heartbeat->store);
    close(heartbeat->bell_fd);
    g_clear_error(&heartbeat->report.error);
    renewal_clear(&heartbeat->report.renewal);
    g_mutex_clear(&heartbeat->lock);
    g_free(heartbeat);
}

void heartbeat_start(struct heartbeat *heartbeat, const struct worker_identity *worker,
                     int64_t first_ms)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);

    heartbeat->state = HEARTBEAT_STARTED;
    heartbeat->worker = *worker;
    heartbeat->next_ms = first_ms;
    watchdog_forget();
    eventfd_write(heartbeat->bell_fd, 1);
    if (!heartbeat->thread)
        heartbeat->thread = g_thread_new("heartbeat", beat, heartbeat);
}

void heartbeat_hurry(struct heartbeat *heartbeat)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);

    if (heartbeat->state != HEARTBEAT_STARTED)
        return;
    heartbeat->next_ms = 0;
    eventfd_write(heartbeat->bell_fd, 1);
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);

    heartbeat->state = HEARTBEAT_STOPPED;
    heartbeat->report.renewed_ms = 0;
    g_clear_error(&heartbeat->report.error);
    watchdog_set_deadline(0);
}

struct heartbeat_report heartbeat_take_report(struct heartbeat *heartbeat)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    struct heartbeat_report report = heartbeat->report;

    heartbeat->report = (struct heartbeat_report){0};
    return report;
}
