/*
 * The worker's dealings with the database. The session joins, records outcomes and takes leases,
 * one exchange at a time, and finally leaves. It keeps trying while the database is unreachable.
 * Nothing here blocks: exchanges and heartbeats have threads of their own, and wake the loop when
 * they end.
 */
#pragma once

#include "process/session/membership.h"
#include "process/work/permits.h"

struct session_report {
    struct lease *lease; /* the caller's; NULL if none came */
    int64_t asked_ms;
    int64_t round_trip_ms;
    struct work_report work;
};

struct session *session_new(const struct process_options *options, const struct stock *stock,
                            struct permits *permits, struct turn *turn);
void session_free(struct session *session);

/* Both pointers stay valid. What they point to changes only while no attempt is under way. */
const struct worker_identity *session_identity(const struct session *session);
const struct statement *session_statement(const struct session *session);

const struct session_rights *session_rights(const struct session *session);
enum run_state session_inbox_state(const struct session *session);

/* An upper bound on the serials of all the leases that the session has asked for so far. */
int64_t session_last_serial(const struct session *session);

/* Take in what the last exchange and the heartbeats have brought. */
struct session_report session_receive(struct session *session);

/* Take an item whose outcome is set, to record it. `now_us` is on the clock of `started_us`. */
void session_record(struct session *session, struct item *item, int64_t now_us);

/* Take back an item whose outcome is recorded, or never will be. NULL if there is none. */
struct item *session_take_settled(struct session *session, bool *was_recorded);

/* Tell the other workers what the lease that was just received has found. */
void session_announce(struct session *session, const struct lease *lease);

/* Whether session_send() would take a request for a lease now. */
bool session_can_lease(const struct session *session);

/*
 * Begin an exchange, if one is possible and needed. `request` may be NULL. The first request only
 * makes the worker join, so the caller must repeat it, as it must after a failure.
 */
void session_send(struct session *session, const struct lease_request *request, bool has_processes);

/* Note that the leases are gone, or soon will be. */
void session_lose(struct session *session, const char *why);

/* Break off the exchange, and make no more. The leases of unrecorded items are left to expire. */
void session_give_up(struct session *session);

struct trouble *session_trouble(struct session *session);

/* Whether the session has nothing more to do, once the worker has stopped leasing. */
bool session_is_finished(const struct session *session);
