/* The limits, holds and paused tenants of an inbox, as a report has them. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* How many tenants or holds of each kind a report names. */
#define RESTRAINTS_NAMED 5

/* 0 means no limit. */
struct limit_values {
    int64_t concurrency;
    int64_t rate_starts;
    int64_t rate_ms;
};

struct limit_use {
    struct limit_values of_inbox;
    struct limit_values of_each_tenant;
    bool has_own; /* some tenant has a limit of its own, other than a pause */
    int64_t in_flight;
    int64_t started;  /* in the period of the inbox's rate */
    const char *rate; /* the inbox's rate, as text */
    bool rate_is_reached;
};

enum held_scope {
    HELD_INBOX,
    HELD_TENANT,
    HELD_WORKER,
    HELD_SCOPES,
};

extern const char *const held_scope_names[HELD_SCOPES];

struct held {
    const char *tenant; /* empty for the messages that have none */
    const char *host;   /* of a worker */
    int64_t pid;
    int64_t ends_us;
    int64_t left_ms;
    const char *error; /* may be NULL */
    const char *scout; /* once the hold has ended: the id of the message that runs as a trial */
};

struct holds {
    int64_t count;
    size_t named;
    struct held first[RESTRAINTS_NAMED];
};

/* Why a tenant can start nothing. If several causes apply, only the first is reported. */
enum tenant_cause {
    TENANT_PAUSED,
    TENANT_HELD,
    TENANT_CONCURRENCY,
    TENANT_RATE,
    TENANT_CAUSES,
};

extern const char *const tenant_cause_names[TENANT_CAUSES];

struct restrained_tenants {
    int64_t count;
    int64_t with_ready; /* how many of them have ready messages */
    int64_t ready;
    size_t named;
    struct {
        const char *name;
        const char *limit;     /* the value of the limit that it has reached, if any */
    } first[RESTRAINTS_NAMED]; /* the tenants with the most ready messages */
};

struct restraints {
    struct limit_use limits;
    struct holds holds[HELD_SCOPES];
    struct restrained_tenants tenants[TENANT_CAUSES];
};

/* Read the JSON column of restraints from looks/status.sql. Strings are copied into `arena`. */
void restraints_read(struct restraints *restraints, const json_t *column, GStringChunk *arena);
