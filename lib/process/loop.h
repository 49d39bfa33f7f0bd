/* Sleeping between a worker's turns, on GLib's default main context. */
#pragma once

#include "process/work/turn.h"

/*
 * Call `take_turn` until it returns false. It is called at once, then after each event, and
 * whenever `turn->wake_ms` comes. The first TERM or INT sets `*is_told_to_stop`.
 */
void loop_run(bool (*take_turn)(void *data), void *data, const struct turn *turn,
              bool *is_told_to_stop);
