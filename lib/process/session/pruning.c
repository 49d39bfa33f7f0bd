#include "process/session/pruning.h"

#include "base/units.h"

#define LEAST_STEP 500
#define MOST_STEP 10000
#define IDLE_MS 1000
/*
 * When there is nothing left to prune, wait this many times as long as the last step took, within
 * bounds. An old snapshot can make even an empty step slow.
 */
#define IDLE_SHARE 50
#define LONGEST_STAY_MS 10000

void pruning_init(struct pruning *pruning, const struct process_options *options)
{
    *pruning = (struct pruning){.over_ms = options->max_time_ms ? clock_ms() + options->max_time_ms
                                                                : G_MAXINT64};
}

/* A message is pruned twice: first its payload, and later its id. */
int64_t pruning_take_step(struct pruning *pruning, struct turn *turn)
{
    int64_t owed = pruning->is_behind ? 2 * pruning->recorded : 0;

    if (!turn_has_reached(turn, pruning->next_ms))
        return 0;
    pruning->recorded = 0;
    return MIN(LEAST_STEP + owed, MOST_STEP);
}

/* While pruning is behind, it leaves half of the time to the other exchanges. */
void pruning_note_step(struct pruning *pruning, bool has_more, int64_t took_ms, int64_t now_ms)
{
    pruning->is_behind = has_more;
    if (has_more)
        pruning->next_ms = now_ms + (pruning->is_staying ? 0 : took_ms);
    else
        pruning->next_ms = now_ms + CLAMP(took_ms * IDLE_SHARE, IDLE_MS, 10 * IDLE_MS);
}

bool pruning_keeps_run(struct pruning *pruning, int64_t now_ms)
{
    if (!pruning->is_staying)
        *pruning = (struct pruning){.over_ms = MIN(pruning->over_ms, now_ms + LONGEST_STAY_MS),
                                    .is_behind = true,
                                    .is_staying = true};
    return pruning->is_behind && now_ms < pruning->over_ms;
}
