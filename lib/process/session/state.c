#include "process/session/state.h"

/* An event that a state does not list leaves it as it is. */
static const struct {
    struct session_rights rights;
    enum session_state after[SESSION_EVENTS];
} states[SESSION_STATES] = {
    // clang-format off
    [SESSION_OUTSIDE] = {
        {.exchanges = true, .leases = true},
        {[EVENT_JOINED]      = SESSION_JOINED,
         [EVENT_GAVE_UP]     = SESSION_CLOSED}},
    [SESSION_JOINED] = {
        {.exchanges = true, .leases = true, .keeps = true},
        {[EVENT_RENEWED]     = SESSION_LIVE,
         [EVENT_NOT_RENEWED] = SESSION_BARRED,
         [EVENT_EXPIRED]     = SESSION_LOST,
         [EVENT_LEAVING]     = SESSION_LEAVING,
         [EVENT_GAVE_UP]     = SESSION_CLOSED}},
    [SESSION_BARRED] = {
        {.exchanges = true},
        {[EVENT_RENEWED]     = SESSION_LIVE,
         [EVENT_EXPIRED]     = SESSION_LOST,
         [EVENT_LEAVING]     = SESSION_LEAVING,
         [EVENT_GAVE_UP]     = SESSION_CLOSED}},
    [SESSION_LIVE] = {
        {.exchanges = true, .leases = true, .keeps = true, .starts = true, .goes_on = true},
        {[EVENT_EXPIRED]     = SESSION_LOST,
         [EVENT_LEAVING]     = SESSION_LEAVING,
         [EVENT_GAVE_UP]     = SESSION_ABANDONED}},
    [SESSION_LOST] = {
        {.exchanges = true},
        {[EVENT_LEAVING]     = SESSION_LEAVING,
         [EVENT_GAVE_UP]     = SESSION_CLOSED}},
    [SESSION_LEAVING] = {
        {.exchanges = true},
        {[EVENT_LEFT]        = SESSION_OUTSIDE,
         [EVENT_GAVE_UP]     = SESSION_CLOSED}},
    [SESSION_ABANDONED] = {
        {.goes_on = true},
        {[EVENT_EXPIRED]     = SESSION_CLOSED}},
    // clang-format on
};

enum session_state session_state_after(enum session_state state, enum session_event event)
{
    return states[state].after[event] ? states[state].after[event] : state;
}

const struct session_rights *session_state_rights(enum session_state state)
{
    return &states[state].rights;
}
