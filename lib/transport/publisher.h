/*
 * The publisher's side of its protocol with inbox-process: it is a stream handler. A driver only
 * sends parcels to its broker, and says what the broker answered.
 *
 * When a connection fails, what was on its way is snoozed, and the worker is held. If the failure
 * is INBOX_ERROR_DATA, the broker refused a message without saying which: each is sent again alone,
 * to find it.
 */
#pragma once

#include "message/verdict.h"
#include "transport/link.h"
#include "transport/parcel.h"

struct publisher;

enum publisher_outcome {
    PUBLISHER_DONE,
    PUBLISHER_HOLD,   /* the broker is out of reach, so the worker should send nothing for now */
    PUBLISHER_SNOOZE, /* the broker is too busy or full for this one, and may take the next */
    PUBLISHER_RETRY,  /* the broker refused this message */
    PUBLISHER_DEAD,   /* no broker of this kind could take it */
};

/* Run until stdin ends and all is answered. Verdicts go to descriptor 3 if open, else stdout. */
bool publisher_run(const struct link_driver *driver, const struct url *url, GError **error);

/* The next parcel to send, which is from now on its way. NULL if there is none for now. */
struct parcel *publisher_take(struct publisher *publisher);

/* The parcels on their way, oldest first. */
const GList *publisher_sent(const struct publisher *publisher);

/*
 * Give the verdict for a parcel on its way, and free it. `error` is NULL when done. Every other
 * outcome needs one, a snooze too: one with no error would not count toward the message's age.
 */
void publisher_answer(struct publisher *publisher, struct parcel *parcel,
                      enum publisher_outcome outcome, const char *error);

/* The same, with any verdict. Its seq is filled in. */
void publisher_give_verdict(struct publisher *publisher, struct parcel *parcel,
                            struct verdict verdict);

/*
 * For a driver that has each parcel answered by itself, within a time limit of its own. It is then
 * given this many at once however large they are, and is never taken to have stalled. `break_off`
 * is called with the driver's state, to make it forget a parcel that is on its way.
 */
void publisher_set_jobs(struct publisher *publisher, guint jobs,
                        void (*break_off)(void *state, const struct parcel *parcel));
