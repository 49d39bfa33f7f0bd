#include "process/work/trouble.h"

void trouble_fail_later(struct trouble *trouble, const GError *error)
{
    if (!trouble->failure)
        trouble->failure = g_error_copy(error);
}

void trouble_fail(struct trouble *trouble, const GError *error)
{
    trouble_fail_later(trouble, error);
    trouble->stops = true;
}

void trouble_lose_lease(struct trouble *trouble, const char *why)
{
    if (!trouble->lease_lost)
        trouble->lease_lost = g_strdup(why);
}

void trouble_move(struct trouble *to, struct trouble *from)
{
    if (from->failure)
        trouble_fail_later(to, from->failure);
    if (from->lease_lost)
        trouble_lose_lease(to, from->lease_lost);
    to->stops |= from->stops;
    trouble_clear(from);
}

void trouble_clear(struct trouble *trouble)
{
    g_clear_error(&trouble->failure);
    g_clear_pointer(&trouble->lease_lost, g_free);
    trouble->stops = false;
}
