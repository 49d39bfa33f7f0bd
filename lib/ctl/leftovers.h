/* Warnings about data that an erase keeps, and that the operator may have meant to delete. */
#pragma once

#include "select/walk.h"

typedef struct leftovers leftovers_t;

struct leftovers *leftovers_new(void);
void leftovers_free(struct leftovers *leftovers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(leftovers_t, leftovers_free)

/* A change_observer. It must see each page before the erase, which deletes links to conflicts. */
bool leftovers_observe(void *leftovers, const struct walk *walk, GError **error);

/* Warn of ids that contain the text that was searched for, and name each conflict that is left. */
bool leftovers_report(const struct leftovers *leftovers, struct store *store, GError **error);
