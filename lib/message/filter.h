/* Which messages an operator selects. The store applies all but filter_matches_rest()'s part. */
#pragma once

#include "cli/cli.h"
#include "message/listing.h"

#define FILTER_STATE(state) (1U << (state))
#define FILTER_ANY_STATE (FILTER_STATE(LISTING_STATES) - 1)

/* A time, or else a duration before the database's present. */
struct moment {
    bool given;
    int64_t us;
    int64_t ago_ms;
};

/* Declare it `g_auto(filter_t) filter = {0};`, fill in the options, and call filter_prepare(). */
typedef struct filter {
    /* The options, which it borrows. Each list is of text, and NULL if not given. */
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

/* For a purge or an erase. A bare number is seconds, so `--until 30` would take nearly all. */
bool filter_check_removal(const struct filter *filter, GError **error);

/* Whether it names this dead letter by its reason or own id, rather than merely matching it. */
bool filter_asks_for(const struct filter *filter, const struct listing *letter);

static inline bool filter_reads_payload(const struct filter *filter)
{
    return filter->wheres || filter->contains;
}

/* Text that a matching message has, perhaps escaped or in base64. NULL if there is none. */
const char *filter_hint(const struct filter *filter);

/*
 * Whether a listing passes --group, for which it needs its latest error, and --where and
 * --contains, for which it needs its payloads and all its errors.
 */
bool filter_matches_rest(const struct filter *filter, const struct listing *listing);

/* A moment in microseconds since 1970, or 0 if it was not given. */
int64_t moment_us(const struct moment *moment, int64_t now_us);

void filter_clear(struct filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(filter_t, filter_clear)
