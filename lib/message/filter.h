/*
 * Which messages an operator selects. The store applies most of a filter in SQL, and
 * filter_matches_rest() applies the remainder.
 */
#pragma once

#include "cli/cli.h"
#include "message/listing.h"

#define FILTER_STATE(state) (1U << (state))
#define FILTER_ANY_STATE (FILTER_STATE(LISTING_STATES) - 1)

/* Either an absolute time, or a duration before the database's current time. */
struct moment {
    bool given;
    int64_t us;
    int64_t ago_ms;
};

/* Declare it `g_auto(filter_t) filter = {0};`, fill in the options, and call filter_prepare(). */
typedef struct filter {
    /* The options, which the filter borrows. Each list holds strings, and is NULL if not given. */
    GPtrArray *ids;
    GPtrArray *types;
    GPtrArray *tenants;
    GPtrArray *keys;
    GPtrArray *correlation_ids;
    GPtrArray *state_names;
    GPtrArray *reasons;
    GPtrArray *errors;
    GPtrArray *groups;
    GPtrArray *wheres;
    GPtrArray *contains;
    const char *since_text;
    const char *until_text;
    int64_t limit; /* 0 for none */

    bool of_death; /* since and until are times of death, and not of acceptance */

    /* Set by filter_prepare(). */
    unsigned states;
    struct moment since;
    struct moment until;
    GArray *conditions;
} filter_t;

extern const struct cli_option filter_options[];

/* A prepared filter that every message passes. */
extern const struct filter filter_everything;

/* Check the options, and confine the filter to `states`. Fails with INBOX_ERROR_USAGE. */
bool filter_prepare(struct filter *filter, unsigned states, GError **error);

/* Whether any option was given. */
bool filter_is_given(const struct filter *filter);

/*
 * Require a unit on --until for a purge or an erase. A bare number is seconds, so `--until 30`
 * would remove nearly everything.
 */
bool filter_check_removal(const struct filter *filter, GError **error);

/*
 * Whether the filter names this dead letter by its reason or its own id, rather than merely
 * matching it.
 */
bool filter_asks_for(const struct filter *filter, const struct listing *letter);

static inline bool filter_reads_payload(const struct filter *filter)
{
    return filter->wheres || filter->contains;
}

/*
 * Text that every matching message contains, perhaps escaped or in base64. NULL if none is known.
 */
const char *filter_hint(const struct filter *filter);

/*
 * Whether a listing passes --group, --where and --contains. For --group the listing must include
 * its latest error, and for the other two its payloads and all its errors.
 */
bool filter_matches_rest(const struct filter *filter, const struct listing *listing);

/* A moment in microseconds since 1970, or 0 if it was not given. */
int64_t moment_us(const struct moment *moment, int64_t now_us);

void filter_clear(struct filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(filter_t, filter_clear)
