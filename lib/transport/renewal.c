#include "transport/renewal.h"

#include "base/log.h"
#include "os/signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Less than the 30 seconds after which a publisher gives up on its broker. */
#define FETCH_LIMIT_MS 20000

#define LONGEST_LEAD_MS ((int64_t)15 * 60 * 1000)
#define SHORTEST_PAUSE_MS ((int64_t)1000)
#define LONGEST_RETRY_MS 60000
#define NEVER G_MAXINT64

/* The results belong to the thread until it is joined. */
struct fetch {
    GThread *thread;
    _Atomic int64_t deadline_ms;
    struct credential credential;
    GError *error;
};

/* Times are those of clock_ms(). */
static struct {
    struct issuer issuer;
    int done_fd; /* readable once the fetch has ended */
    struct fetch fetch;
    char **parts;
    int64_t expires_ms;
    int64_t fetched_ms;
    int64_t due_ms;
    int failures;
    bool refused;
} renewal;

void renewal_use(struct issuer issuer)
{
    if (renewal.issuer.fetch) {
        issuer.free_data(issuer.data);
        return;
    }
    renewal.issuer = issuer;
    renewal.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static void *run_fetch(void *data)
{
    struct fetch *fetch = data;

    renewal.issuer.fetch(renewal.issuer.data, &fetch->deadline_ms, &fetch->credential,
                         &fetch->error);
    eventfd_write(renewal.done_fd, 1);
    return NULL;
}

static void start_fetch(void)
{
    if (renewal.fetch.thread)
        return;
    renewal.fetch.credential = (struct credential){0};
    renewal.fetch.deadline_ms = clock_ms() + FETCH_LIMIT_MS;
    renewal.fetch.thread = g_thread_new("credential", run_fetch, &renewal.fetch);
}

static bool fetch_has_ended(void)
{
    eventfd_t count;

    return renewal.fetch.thread && eventfd_read(renewal.done_fd, &count) == 0;
}

static bool is_valid(void)
{
    return renewal.parts && clock_ms() < renewal.expires_ms;
}

/*
 * An issuer may repeat a credential until shortly before it expires, so fetch again after half of
 * the remaining time, or LONGEST_LEAD_MS before the expiry if that is later.
 */
static int64_t pause_after_success(void)
{
    int64_t left_ms = renewal.expires_ms - clock_ms();

    if (renewal.expires_ms == NEVER)
        return renewal.issuer.period_ms ? renewal.issuer.period_ms : DURATION_MAX_MS;
    return left_ms - MIN(left_ms / 2, LONGEST_LEAD_MS);
}

static int64_t pause_after_failure(void)
{
    int64_t pause_ms = MIN(SHORTEST_PAUSE_MS << MIN(renewal.failures - 1, 6), LONGEST_RETRY_MS);

    return is_valid() ? MIN(pause_ms, (renewal.expires_ms - clock_ms()) / 2) : pause_ms;
}

static bool adopt(struct credential *credential, GError **error)
{
    int64_t left_ms = (credential->expires_us - g_get_real_time()) / 1000;

    if (credential->expires_us && left_ms <= 0)
        return error_set(error, INBOX_ERROR_IO,
                         "the new credentials have already expired, or this host's clock is wrong");
    g_strfreev(renewal.parts);
    renewal.parts = g_steal_pointer(&credential->parts);
    renewal.expires_ms = credential->expires_us ? clock_ms() + left_ms : NEVER;
    log_info("credentials_renewed", "got credentials from %s", renewal.issuer.name);
    return true;
}

/* Take the result of a fetch that has ended, and plan the next. */
static bool finish_fetch(GError **error)
{
    struct fetch *fetch = &renewal.fetch;
    bool adopted;
    int64_t pause_ms;

    g_thread_join(g_steal_pointer(&fetch->thread));
    adopted = !fetch->error && adopt(&fetch->credential, &fetch->error);
    g_clear_pointer(&fetch->credential.parts, g_strfreev);
    renewal.refused = false;
    renewal.failures = adopted ? 0 : renewal.failures + 1;
    renewal.fetched_ms = clock_ms();
    pause_ms = adopted ? pause_after_success() : pause_after_failure();
    renewal.due_ms = renewal.fetched_ms + MAX(pause_ms, SHORTEST_PAUSE_MS);
    g_prefix_error(&fetch->error, "no credentials from %s: ", renewal.issuer.name);
    return adopted || error_pass(error, &fetch->error);
}

static void warn_of_failure(const GError *cause)
{
    g_autofree char *left = NULL;

    if (renewal.expires_ms != NEVER && is_valid())
        left = duration_format(MAX((renewal.expires_ms - clock_ms()) / 1000, 1) * 1000);
    log_warn("renewal_failed", "%s; trying again%s%s", cause->message,
             left ? ", while the old ones last another " : "", left ? left : "");
}

/* False if a stop is asked first. */
static bool await_fetch(void)
{
    struct pollfd events[] = {{renewal.done_fd, POLLIN, 0}, {signals_stop_fd(), POLLIN, 0}};

    while (!fetch_has_ended()) {
        if (signals_stop_asked())
            return false;
        poll(events, G_N_ELEMENTS(events), -1);
    }
    return true;
}

bool renewal_await(struct link *link, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (renewal.parts)
        renewal_step(link);
    if (is_valid() && !renewal.refused)
        return true;
    start_fetch();
    if (!await_fetch())
        return error_set(error, INBOX_ERROR_UNAVAILABLE, "stopped while waiting for %s",
                         renewal.issuer.name);
    if (finish_fetch(&cause))
        return true;
    if (is_valid()) {
        warn_of_failure(cause);
        return true;
    }
    if (error_is(cause, INBOX_ERROR_IO) && !link->one_off)
        cause->code = INBOX_ERROR_UNAVAILABLE;
    else if (!error_is(cause, INBOX_ERROR_UNAVAILABLE))
        cause->code = INBOX_ERROR_SETUP;
    return error_pass(error, &cause);
}

bool renewal_step(struct link *link)
{
    g_autoptr(GError) cause = NULL;
    bool is_new = fetch_has_ended() && finish_fetch(&cause);

    if (cause)
        warn_of_failure(cause);
    if (clock_ms() >= renewal.due_ms)
        start_fetch();
    if (renewal.fetch.thread)
        link_wake_on(link, renewal.done_fd, POLLIN);
    else
        link_wake_within(link, renewal.due_ms - clock_ms());
    return is_new;
}

char **renewal_parts(void)
{
    return renewal.parts;
}

void renewal_note_refusal(void)
{
    renewal.refused = true;
    renewal.due_ms = MIN(renewal.due_ms, renewal.fetched_ms + SHORTEST_PAUSE_MS);
}

bool renewal_is_replacing(void)
{
    return renewal.refused;
}

void renewal_stop(void)
{
    if (!renewal.issuer.fetch)
        return;
    renewal.fetch.deadline_ms = 0;
    if (renewal.fetch.thread)
        finish_fetch(NULL);
    renewal.issuer.free_data(renewal.issuer.data);
    g_strfreev(renewal.parts);
    close(renewal.done_fd);
}
