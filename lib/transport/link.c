#include "transport/link.h"

#include "base/log.h"
#include "base/units.h"

#include <poll.h>

#define LONGEST_WAIT_MS 60000
#define ONE_OFF_GIVE_UP_MS 4000

/* A connection that breaks sooner than this counts as one more failure, and so backs off. */
#define STEADY_MS 5000

bool link_variable(const char *name, int64_t *value, GError **error)
{
    const char *text = g_getenv(name);

    return !text || !*text || g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, value, NULL) ||
           error_set(error, INBOX_ERROR_USAGE, "%s must be a number from 1 up", name);
}

void link_init(struct link *link, const struct link_driver *driver, const struct url *url,
               void *owner)
{
    *link = (struct link){
        .url = url,
        .peer = "the broker",
        .one_off = g_strcmp0(g_getenv("INBOX_ONE_OFF"), "1") == 0,
        .driver = driver,
        .owner = owner,
        .changed_ms = clock_ms(),
        .polls = g_array_new(false, false, sizeof(struct pollfd)),
        .wait_ms = LONGEST_WAIT_MS,
    };
}

void link_set_up(struct link *link)
{
    if (link->up)
        return;
    if (link->peer && link->outage)
        log_warn("broker_reconnected", "%s is back", link->peer);
    else if (link->peer && !link->was_up)
        log_info("broker_connected", "connected to %s", link->peer);
    g_clear_pointer(&link->outage, g_free);
    link->up = link->was_up = true;
    link->changed_ms = clock_ms();
}

void link_wake_on(struct link *link, int fd, short events)
{
    struct pollfd wanted = {.fd = fd, .events = events};

    g_array_append_val(link->polls, wanted);
}

void link_wake_within(struct link *link, int64_t ms)
{
    link->wait_ms = CLAMP(ms, 0, link->wait_ms);
}

void link_wait(struct link *link)
{
    poll((struct pollfd *)(void *)link->polls->data, link->polls->len, (int)link->wait_ms);
    g_array_set_size(link->polls, 0);
    link->wait_ms = LONGEST_WAIT_MS;
}

bool link_step(struct link *link, GError **error)
{
    if (!link->state) {
        if (clock_ms() < link->retry_at_ms) {
            link_wake_within(link, link->retry_at_ms - clock_ms());
            return true;
        }
        link->failed = false;
        link->state = g_malloc0(link->driver->size);
        if (!link->driver->open(link->state, link, link->owner, error))
            return false;
    }
    return link->driver->step(link->state, error);
}

static void disconnect(struct link *link)
{
    if (link->state)
        link->driver->close(link->state);
    g_clear_pointer(&link->state, g_free);
    if (link->up)
        link->changed_ms = clock_ms();
    link->up = false;
    link_wake_within(link, 0);
}

void link_reset(struct link *link)
{
    link->failed = true;
    disconnect(link);
}

/* What `code` amounts to at this point of the run. Only INBOX_ERROR_UNAVAILABLE is waited out. */
static enum inbox_error effective_code(const struct link *link, enum inbox_error code)
{
    if (code == INBOX_ERROR_NOT_FOUND)
        return link->one_off && !link->was_up ? INBOX_ERROR_SETUP : INBOX_ERROR_UNAVAILABLE;
    /* While a broker is being set up, a virtual host exists a moment before its permissions do. */
    if (code == INBOX_ERROR_SETUP && link->was_missing && !link->one_off)
        return INBOX_ERROR_UNAVAILABLE;
    return link->was_up && !link->one_off ? INBOX_ERROR_UNAVAILABLE : code;
}

/* One note an outage, another if its kind changes, and a reminder about once a minute. */
static void note_failure(struct link *link, const GError *cause)
{
    bool is_missing = error_is(cause, INBOX_ERROR_NOT_FOUND);

    if (link->failures++ % 16 == 0 || cause->code != link->outage_code)
        log_warn("broker_unavailable", "%s; trying again%s", cause->message,
                 is_missing ? " until it exists" : "");
    g_free(link->outage);
    link->outage = g_strdup(cause->message);
    link->outage_code = cause->code;
    link->was_missing |= is_missing;
}

bool link_recover(struct link *link, GError **cause, GError **error)
{
    enum inbox_error code = effective_code(link, (*cause)->code);

    if (link->up && clock_ms() - link->changed_ms >= STEADY_MS)
        link->failures = 0;
    link_reset(link);
    if (code != INBOX_ERROR_UNAVAILABLE ||
        (link->one_off && clock_ms() - link->changed_ms >= ONE_OFF_GIVE_UP_MS)) {
        (*cause)->code = (int)code;
        return error_pass(error, cause);
    }
    note_failure(link, *cause);
    link->retry_at_ms = clock_ms() + reconnect_delay_ms(link->failures);
    g_clear_error(cause);
    return true;
}

void link_clear(struct link *link)
{
    disconnect(link);
    g_array_unref(link->polls);
    g_free(link->outage);
}
