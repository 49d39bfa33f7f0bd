/* The limit on open files. */
#pragma once

#include <stddef.h>

/*
 * Raise the limit, as far as the hard limit allows, so that `count` descriptors can be opened in
 * addition to the few that every tool has. Returns how many of the `count` can be opened.
 */
size_t descriptors_reserve(size_t count);
