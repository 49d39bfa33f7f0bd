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
 * Run a walk of dead letters that has not begun, and return their groups, the largest first. Once
 * there are 2,000 groups, dead letters of any other group are only counted, in `*others`.
 */
GPtrArray *groups_read(struct walk *walk, int64_t *others, GError **error);

void group_append_json(GString *out, const struct letter_group *group);
