/*
 * The publisher's side of its protocol with inbox-process, for which it is a stream handler. A
 * driver only sends parcels (see parcel.h) to its broker, and reports what the broker answered.
 *
 * When a service's connection fails, the parcels in flight are snoozed with a hold on the worker. A
 * one-off run keeps them to send again. If the failure is INBOX_ERROR_DATA, the broker refused a
 * message without saying which, so each parcel is sent again alone to find it.
 */
#pragma once

#include "message/verdict.h"
#include "transport/link.h"
#include "transport/parcel.h"

struct publisher;

enum publisher_outcome {
    PUBLISHER_DONE,
    PUBLISHER_HOLD,   /* the broker is unreachable, so the worker should send nothing for now */
    PUBLISHER_SNOOZE, /* the broker is too busy or full for this message, but may take the next */
    PUBLISHER_RETRY,  /* the broker refused this message */
    PUBLISHER_DEAD,   /* no broker of this kind could take it */
};

/* Run until stdin ends and all is answered. Verdicts go to descriptor 3 if open, else stdout. */
bool publisher_run(const struct link_driver *driver, const struct url *url, GError **error);

/* The next parcel to send, which now counts as in flight. NULL if there is none for now. */
struct parcel *publisher_take(struct publisher *publisher);

/* The parcels in flight, oldest first. */
const GList *publisher_sent(const struct publisher *publisher);

/*
 * Give the verdict for a parcel in flight, and free the parcel. `error` is NULL for PUBLISHER_DONE.
 * Every other outcome needs an error, even a snooze, since a snooze without one would not count
 * toward the message's age.
 */
void publisher_answer(struct publisher *publisher, struct parcel *parcel,
                      enum publisher_outcome outcome, const char *error);

/* Like publisher_answer(), but with any verdict. The verdict's seq is filled in. */
void publisher_give_verdict(struct publisher *publisher, struct parcel *parcel,
                            struct verdict verdict);

/*
 * For a driver that gets a separate answer for each parcel, and has its own timeout. The driver is
 * then given `jobs` parcels at once however large they are, and is never considered stalled.
 * `break_off` is called with the driver's state, to make it abandon a parcel in flight.
 */
void publisher_set_jobs(struct publisher *publisher, guint jobs,
                        void (*break_off)(void *state, const struct parcel *parcel));
