/*
 * The worker's dealings with the database, one trip at a time: it joins, carries outcomes there and
 * leases back, tries again while the database is out of reach, and leaves.
 */
#pragma once

#include "process/worker.h"

struct courier *courier_new(struct worker *worker);
void courier_free(struct courier *courier);

const struct worker_identity *courier_holder(const struct courier *courier);

/* Take an item whose outcome is set. It is freed once that is recorded, unless it runs again. */
void courier_add(struct courier *courier, struct item *item);

/* Free an item whose outcome needs no trip. */
void courier_forget(struct courier *courier, struct item *item);

/* Set out, if there is reason to. */
void courier_step(struct courier *courier);

/* Break off the trip, and make no more. What is not recorded is left to expire. */
void courier_give_up(struct courier *courier);

/* Whether it has nothing more to do, once the worker has stopped leasing. */
bool courier_is_finished(const struct courier *courier);
