/* Counting dead letters by their groups, which message/group.h defines. */
#pragma once

#include "message/group.h"
#include "select/walk.h"

#define GROUP_ERROR_WIDTH 400 /* in JSON, a longer error is shortened */

struct letter_group {
    struct group_id id;
    char *inbox;
    char *reason;
    char *type;
    GString *error; /* with "*" where the members' errors differ */
    int64_t count;
    int64_t latest_us;
};

/*
 * Take a walk of dead letters that has yet to begin, and return its groups, the largest first. Past
 * 2,000 groups, the letters of any others are only counted, in `*others`.
 */
GPtrArray *groups_read(struct walk *walk, int64_t *others, GError **error);

void group_append_json(GString *out, const struct letter_group *group);
