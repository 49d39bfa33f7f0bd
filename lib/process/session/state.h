/* A worker's states with the database, what it may do in each, and how events change the state. */
#pragma once

#include <stdbool.h>

enum session_state {
    SESSION_OUTSIDE = 1, /* the database does not know the worker */
    SESSION_JOINED,      /* it waits for its first heartbeat, and starts nothing before that */
    SESSION_BARRED,      /* that heartbeat failed, and none has worked since */
    SESSION_LIVE,
    SESSION_LOST,      /* its leases are gone, or soon will be: it gives up all that it holds */
    SESSION_LEAVING,   /* unless the run is ending, it then joins again under another id */
    SESSION_ABANDONED, /* it no longer tries to record anything, but its leases still hold */
    SESSION_CLOSED,    /* it no longer tries to record anything, and its leases do not hold */
    SESSION_STATES,
};

enum session_event {
    EVENT_JOINED,
    EVENT_RENEWED,
    EVENT_NOT_RENEWED,
    EVENT_EXPIRED,
    EVENT_LEAVING,
    EVENT_LEFT,
    EVENT_GAVE_UP,
    SESSION_EVENTS,
};

struct session_rights {
    bool exchanges; /* it may talk to the database */
    bool leases;
    bool keeps;   /* it may keep items that it has leased and not begun */
    bool starts;  /* it may start new attempts */
    bool goes_on; /* it may go on with attempts that have begun */
};

enum session_state session_state_after(enum session_state state, enum session_event event);

const struct session_rights *session_state_rights(enum session_state state);
