/*
 * Groups of dead letters that failed in the same way. A group's members have the same inbox, reason
 * and type, and their latest errors differ only in ids, numbers and mail addresses.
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

/*
 * Merge one more `error` into `common`, the text that a group's errors share so far. Each word that
 * differs becomes "*".
 */
void group_merge_error(GString *common, const char *error);
