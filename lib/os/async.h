/* Blocking work, kept off the main loop. */
#pragma once

/*
 * Call `work` in another thread, then `done` from the main loop. Until `done`, `data` belongs to
 * that thread.
 */
void async_start(void (*work)(void *data), void (*done)(void *data), void *data);
