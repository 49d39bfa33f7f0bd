/* How busy the job slots are, in messages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct load {
    int64_t slotted;   /* in the slots */
    int64_t flowing;   /* those in the slots that are not stuck behind a slow message */
    int64_t spare;     /* how many more the slots would take */
    int64_t rate_room; /* how many --rate would let start */
    bool has_free_slot;
};
