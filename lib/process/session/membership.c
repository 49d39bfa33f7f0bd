#include "process/session/membership.h"

#include "base/log.h"
#include "os/watchdog.h"

/*
 * Handlers get TERM when this percentage of the lease has passed without a renewal. That is ahead
 * of the watchdog's KILL.
 */
#define TERM_AT 80

/*
 * A run that ends by itself delays its first heartbeat by this much. It often finds nothing, and
 * then needs no second connection.
 */
#define ONE_OFF_DELAY_MS 200

void membership_init(struct membership *membership, const struct process_options *options,
                     const struct stock *stock, struct turn *turn, struct trouble *trouble)
{
    *membership = (struct membership){options,
                                      stock,
                                      turn,
                                      trouble,
                                      .state = SESSION_OUTSIDE,
                                      .limits_revision = -1,
                                      .heartbeat = heartbeat_new(options)};
}

void membership_clear(struct membership *membership)
{
    heartbeat_free(membership->heartbeat);
    outage_end(&membership->outage);
}

/* True if the event changed the state. */
static bool apply(struct membership *membership, enum session_event event)
{
    enum session_state before = membership->state;

    membership->state = session_state_after(before, event);
    return membership->state != before;
}

void membership_note_joined(struct membership *membership, const struct worker_identity *worker)
{
    const struct process_options *options = membership->options;
    int64_t delay_ms =
        process_is_one_off(options) ? MIN(ONE_OFF_DELAY_MS, options->heartbeat_ms / 2) : 0;

    if (apply(membership, EVENT_JOINED))
        heartbeat_start(membership->heartbeat, worker, membership->turn->now_ms + delay_ms);
}

/*
 * Leases and renewals use separate connections, so their answers may arrive out of order. An answer
 * that was asked for before we heard of a pause cannot end that pause.
 */
static void note_inbox_state(struct membership *membership, enum run_state state, int64_t asked_ms,
                             struct work_report *work)
{
    bool is_stale = state != RUN_PAUSED && asked_ms <= membership->paused_ms;

    work->should_look |= state != membership->inbox_state;
    if (state == RUN_PAUSED)
        membership->paused_ms = membership->turn->now_ms;
    if (!is_stale)
        membership->inbox_state = state;
}

void membership_note_lease(struct membership *membership, const struct lease *lease,
                           int64_t asked_ms, struct work_report *work)
{
    note_inbox_state(membership, lease->state, asked_ms, work);
    membership->has_retention = lease->has_retention;
    if (membership->limits_revision < 0 || membership->stock->held == 0)
        membership->limits_revision = lease->limits_revision;
    if (lease->count && membership->state == SESSION_JOINED)
        heartbeat_hurry(membership->heartbeat);
}

void membership_lose(struct membership *membership, const char *why)
{
    if (!apply(membership, EVENT_EXPIRED) || !membership->stock->held)
        return;
    log_warn("lease_lost", "lost the lease on %d messages, so their handlers are being stopped: %s",
             (int)membership->stock->held, why);
    membership->lost_messages = true;
}

static void note_no_heartbeat(struct membership *membership, const GError *cause)
{
    g_autoptr(GError) error = NULL;

    error_set(&error, INBOX_ERROR_UNAVAILABLE,
              "no message can start until a heartbeat works, on a connection of its own: %s",
              cause->message);
    if (outage_add(&membership->outage, error, membership->turn->now_ms))
        log_warn("heartbeat_unavailable", "%s; trying again", error->message);
    if (process_is_one_off(membership->options) &&
        outage_is_long(&membership->outage, membership->turn->now_ms))
        trouble_fail(membership->trouble, error);
}

static void note_rules(struct membership *membership, const struct renewal *renewal,
                       struct work_report *work)
{
    bool has_new_limits =
        membership->limits_revision >= 0 && renewal->limits_revision > membership->limits_revision;

    if (has_new_limits)
        membership->limits_revision = renewal->limits_revision;
    membership->has_retention = renewal->has_retention;
    work->bars_all = has_new_limits || renewal->is_held;
}

void membership_receive(struct membership *membership, struct work_report *work)
{
    struct heartbeat_report beats = heartbeat_take_report(membership->heartbeat);
    g_autoptr(GError) error = beats.error;

    work->work_news = beats.work_news;
    work->barred_tenants = beats.renewal.held_tenants;
    work->called_off = beats.renewal.called_off;
    if (beats.renewed_ms) {
        apply(membership, EVENT_RENEWED);
        membership->safe_until_ms =
            beats.renewed_ms + membership->options->lease_ms * TERM_AT / 100;
        note_inbox_state(membership, beats.renewal.state, beats.renewed_ms, work);
        note_rules(membership, &beats.renewal, work);
        work->has_renewed = true;
        work->place = beats.renewal.place;
        if (outage_end(&membership->outage))
            log_warn("heartbeat_recovered", "a heartbeat has worked, so messages can start");
    }
    if (error_is(error, INBOX_ERROR_FENCED))
        membership_lose(membership, "it has expired");
    else if (error && (apply(membership, EVENT_NOT_RENEWED) || membership->state == SESSION_BARRED))
        note_no_heartbeat(membership, error);
    if (session_state_rights(membership->state)->goes_on &&
        (turn_has_reached(membership->turn, membership->safe_until_ms) || watchdog_fired()))
        membership_lose(membership, "it could not be renewed in time");
}

/* The last outcomes may be slow to record, so leases that still hold are renewed to the end. */
void membership_begin_leaving(struct membership *membership)
{
    bool was_lost = membership->state == SESSION_LOST;

    if (apply(membership, EVENT_LEAVING) && was_lost)
        heartbeat_stop(membership->heartbeat);
}

bool membership_note_left(struct membership *membership)
{
    if (!apply(membership, EVENT_LEFT))
        return false;
    heartbeat_stop(membership->heartbeat);
    membership->lost_messages = false;
    return true;
}

bool membership_give_up(struct membership *membership)
{
    return apply(membership, EVENT_GAVE_UP);
}
