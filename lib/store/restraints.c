#include "store/restraints.h"

const char *const held_scope_names[HELD_SCOPES] = {"inbox", "tenant", "worker"};

const char *const tenant_cause_names[TENANT_CAUSES] = {"tenant_paused", "tenant_held",
                                                       "tenant_concurrency", "tenant_rate"};

static int64_t integer_of(const json_t *object, const char *member)
{
    return json_integer_value(json_object_get(object, member));
}

static const char *text_of(const json_t *object, const char *member, GStringChunk *arena)
{
    const char *text = json_string_value(json_object_get(object, member));

    return text ? g_string_chunk_insert(arena, text) : NULL;
}

static struct limit_values read_values(const json_t *values)
{
    return (struct limit_values){json_integer_value(json_array_get(values, 0)),
                                 json_integer_value(json_array_get(values, 1)),
                                 json_integer_value(json_array_get(values, 2))};
}

static struct limit_use read_limits(const json_t *limits, GStringChunk *arena)
{
    return (struct limit_use){
        .of_inbox = read_values(json_object_get(limits, "inbox")),
        .of_each_tenant = read_values(json_object_get(limits, "tenant")),
        .has_own = json_is_true(json_object_get(limits, "has_own")),
        .in_flight = integer_of(limits, "in_flight"),
        .started = integer_of(limits, "started"),
        .rate = text_of(limits, "rate", arena),
        .rate_is_reached = json_is_true(json_object_get(limits, "rate_is_reached")),
    };
}

static void read_holds(struct holds *holds, const json_t *kind, GStringChunk *arena)
{
    const json_t *first = json_object_get(kind, "first");

    holds->count = integer_of(kind, "count");
    holds->named = MIN(json_array_size(first), RESTRAINTS_NAMED);
    for (size_t i = 0; i < holds->named; i++) {
        const json_t *hold = json_array_get(first, i);

        holds->first[i] = (struct held){
            .tenant = text_of(hold, "tenant", arena),
            .host = text_of(hold, "host", arena),
            .pid = integer_of(hold, "pid"),
            .ends_us = integer_of(hold, "ends_us"),
            .left_ms = MAX(integer_of(hold, "left_ms"), 0),
            .error = text_of(hold, "error", arena),
            .scout = text_of(hold, "scout", arena),
        };
    }
}

static void read_tenants(struct restrained_tenants *tenants, const json_t *cause,
                         GStringChunk *arena)
{
    const json_t *first = json_object_get(cause, "first");

    tenants->with_ready = integer_of(cause, "count");
    tenants->ready = integer_of(cause, "ready");
    tenants->named = MIN(json_array_size(first), RESTRAINTS_NAMED);
    for (size_t i = 0; i < tenants->named; i++) {
        tenants->first[i].name = text_of(json_array_get(first, i), "name", arena);
        tenants->first[i].limit = text_of(json_array_get(first, i), "limit", arena);
    }
}

void restraints_read(struct restraints *restraints, const json_t *column, GStringChunk *arena)
{
    const json_t *holds = json_object_get(column, "holds");
    const json_t *counts = json_object_get(column, "tenants");
    const json_t *waiting = json_object_get(column, "waiting");

    restraints->limits = read_limits(json_object_get(column, "limits"), arena);
    for (int scope = 0; scope < HELD_SCOPES; scope++)
        read_holds(&restraints->holds[scope], json_object_get(holds, held_scope_names[scope]),
                   arena);
    for (int cause = 0; cause < TENANT_CAUSES; cause++) {
        const char *name = tenant_cause_names[cause];

        restraints->tenants[cause].count = integer_of(counts, name);
        read_tenants(&restraints->tenants[cause], json_object_get(waiting, name), arena);
    }
}
