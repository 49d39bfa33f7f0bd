/* The publisher: each parcel is one request, and the answer is its verdict. */
#include "base/repeats.h"
#include "transport/http/drivers.h"
#include "transport/http/transfers.h"

struct poster {
    struct link *link;
    struct publisher *publisher;
    struct destination destination;
    struct transfers *transfers;
    GError *outage; /* for the link, once the requests that are under way have ended */
};

static int64_t now_s(void)
{
    return g_get_real_time() / G_USEC_PER_SEC;
}

/*
 * Handle a request that could not be sent. A service asks for a hold on the worker, and leaves the
 * other requests alone. A one-off run fails the link, which tries for a few seconds and then gives
 * up. A bad certificate at the start also fails the link, which ends the run at once.
 */
static void note_unsent(struct poster *poster, struct parcel *parcel, const GError *error)
{
    if (!poster->link->one_off && (poster->link->up || !error_is(error, INBOX_ERROR_SETUP)))
        publisher_answer(poster->publisher, parcel, PUBLISHER_HOLD, error->message);
    else if (!poster->outage)
        poster->outage = g_error_copy(error);
}

static void on_ended(void *data, void *tag, const struct reply *reply, const GError *unsent)
{
    struct poster *poster = data;
    struct parcel *parcel = tag;
    struct verdict verdict;

    if (unsent) {
        note_unsent(poster, parcel, unsent);
        return;
    }
    link_set_up(poster->link);
    verdict = reply_judge(reply, &poster->destination, now_s(), parcel->arena);
    if (verdict.outcome == VERDICT_DONE && poster->destination.keeps_result &&
        reply->body.length > VERDICT_MAX_RESULT)
        repeats_about(
            message_subject(&parcel->message), LOG_LEVEL_WARNING, "result_dropped",
            "the response to %s is not kept as its result, since it is longer than 64 KiB",
            parcel->message.id);
    publisher_give_verdict(poster->publisher, parcel, verdict);
}

static bool step(void *state, GError **error)
{
    struct poster *poster = state;
    struct parcel *parcel;

    while (!poster->outage && transfers_under_way(poster->transfers) < poster->destination.jobs &&
           (parcel = publisher_take(poster->publisher)))
        transfers_start(poster->transfers, post_make(&poster->destination, parcel, now_s()),
                        parcel);
    transfers_step(poster->transfers, poster->link);
    return !poster->outage || transfers_under_way(poster->transfers) ||
           error_pass(error, &poster->outage);
}

static void break_off(void *state, const struct parcel *parcel)
{
    transfers_break_off(((struct poster *)state)->transfers, parcel);
}

static bool open_poster(void *state, struct link *link, void *publisher, GError **error)
{
    struct poster *poster = state;

    poster->link = link;
    poster->publisher = publisher;
    link->peer = "the application";
    if (!destination_init(&poster->destination, link->url, error))
        return false;
    publisher_set_jobs(publisher, (guint)poster->destination.jobs, break_off);
    poster->transfers = transfers_new(&poster->destination, on_ended, poster);
    return true;
}

static void close_poster(void *state)
{
    struct poster *poster = state;

    g_clear_pointer(&poster->transfers, transfers_free);
    g_clear_error(&poster->outage);
    destination_clear(&poster->destination);
    repeats_flush();
}

const struct link_driver http_publisher = {sizeof(struct poster), open_poster, step, close_poster};
