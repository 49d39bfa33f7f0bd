#include "stat/counters.h"

#include <stddef.h>

const struct counter all_counters[] = {
    {"ingress", "accepted", "New messages stored."},
    {"ingress", "duplicate", "Inputs whose id was known."},
    {"ingress", "conflict", "Duplicates that were not the stored message."},
    {"ingress", "conflict_dropped", "Conflicts that were discarded, and not kept as dead letters."},
    {"ingress", "erased_id", "Inputs that were discarded because their id was erased."},
    {"ingress", "quarantined", "Inputs stored as invalid dead letters."},
    {"ingress", "batch_fallback", "Batches whose messages had to be stored apart."},
    {"ingress", "batch_flush_failed", "Failed attempts to store a batch."},
    {"ingress", "ack_failed_after_accept", "Stored messages that a source could not acknowledge."},
    {"ingress", "refused_signature", "Requests refused for their signature or token."},
    {"ingress", "refused_size", "Requests refused for their size."},
    {"ingress", "refused_busy", "Requests that could not be committed in time."},
    {"ingress", "refused_other", "Requests that were posted to another path, or came too slowly."},
    {"processor", "passes", "Times that a worker asked for a lease."},
    {"processor", "succeeded", "Messages done."},
    {"processor", "failed", "Errors recorded against a message."},
    {"processor", "dead_lettered", "Messages that a worker made dead letters."},
    {"processor", "held", "Holds that handlers asked for."},
    {"processor", "loop_errors", "Database errors that a worker outlived."},
    {"processor", "leases_acquired", "Messages leased."},
    {"processor", "lease_lost", "Times that a worker lost its leases."},
    {"processor", "persist_skipped", "Outcomes for messages that were no longer leased."},
    {"processor", "persist_rejected", "Outcomes refused because the lease had expired."},
    {"processor", "persist_failed", "Outcomes that could not be recorded."},
    {"queue", "expired", "Messages that were removed because they had expired."},
    {"queue", "superseded", "Messages that were removed because a later one replaced them."},
    {NULL, "diagnostics_unavailable", "Scrapes that could not read the depths."},
    {0},
};
