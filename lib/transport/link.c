#include "transport/link.h"

#include "base/log.h"
#include "base/units.h"
#include "os/signals.h"

#include <poll.h>

#define LONGEST_WAIT_MS 60000
#define ONE_OFF_GIVE_UP_MS 4000

/* A connection that breaks sooner than this counts as one more failure, and so backs off. */
#define STEADY_MS 5000

bool link_variable(const char *name, int64_t *value, GError **error)
{
    const char *text = g_getenv(name);

    return !text || !*text || g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, value, NULL) ||
           error_set(error, INBOX_ERROR_USAGE, "%s must be a whole number of at least 1", name);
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

guint link_choose_node(struct link *link, guint count)
{
    link->nodes = count;
    return link->node;
}

void link_set_up(struct link *link)
{
    if (link->up)
        return;
    if (link->outage && link->nodes > 1)
        log_warn("broker_reconnected", "connected to %s", link->peer);
    else if (link->peer && link->outage)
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

static void turn_to_next_node(struct link *link)
{
    link->node = (link->node + 1) % MAX(link->nodes, 1);
}

/* Rank failures. A node that let us in knows more than one that refused or did not answer. */
static int weight_of(const GError *failure)
{
    if (error_is(failure, INBOX_ERROR_UNAVAILABLE))
        return 0;
    return error_is(failure, INBOX_ERROR_SETUP) ? 1 : 2;
}

/* Add one node's failure to those of the nodes before it. */
static void add_failure(GError **failures, const GError *failure)
{
    g_autoptr(GError) earlier = g_steal_pointer(failures);

    if (!earlier || g_str_equal(earlier->message, failure->message))
        *failures = g_error_copy(failure);
    else
        error_set(failures, weight_of(failure) > weight_of(earlier) ? failure->code : earlier->code,
                  "%s; %s", earlier->message, failure->message);
}

static bool open_node(struct link *link, GError **failures)
{
    g_autoptr(GError) failure = NULL;

    link->failed = false;
    link->state = g_malloc0(link->driver->size);
    if (link->driver->open(link->state, link, link->owner, &failure))
        return true;
    add_failure(failures, failure);
    return false;
}

static bool open_any_node(struct link *link, GError **error)
{
    g_autoptr(GError) failures = NULL;

    for (guint tried = 1; !open_node(link, &failures); tried++) {
        if (tried >= link->nodes || error_is(failures, INBOX_ERROR_USAGE) || signals_stop_asked())
            return error_pass(error, &failures);
        link_reset(link);
        turn_to_next_node(link);
    }
    if (failures)
        log_warn("node_skipped", "%s; using %s", failures->message, link->peer);
    return true;
}

bool link_step(struct link *link, GError **error)
{
    if (!link->state && clock_ms() < link->retry_at_ms) {
        link_wake_within(link, link->retry_at_ms - clock_ms());
        return true;
    }
    return (link->state || open_any_node(link, error)) && link->driver->step(link->state, error);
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

/* Log an outage when it begins, when its kind changes, and about once a minute. */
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
    turn_to_next_node(link);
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
