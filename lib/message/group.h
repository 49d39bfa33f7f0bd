/*
 * Which dead letters went wrong in the same way: those of one inbox, reason and type whose latest
 * errors differ only in ids, numbers and mail addresses.
 */
#pragma once

#include "message/listing.h"

#define GROUP_ID_LENGTH 16

/* Hexadecimal digits, which depend on nothing but what the group's members share. */
struct group_id {
    char text[GROUP_ID_LENGTH + 1];
};

/* `error` is the dead letter's latest error, or NULL. */
struct group_id group_of(const struct listing *letter, const char *error);

bool group_is_id(const char *text);

/* `common` is what some errors of a group share. Put "*" where `error`, one more, differs. */
void group_merge_error(GString *common, const char *error);
