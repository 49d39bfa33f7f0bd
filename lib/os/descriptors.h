/* The limit on open files. */
#pragma once

#include <stddef.h>

/*
 * Raise the limit, as far as it may be, so that `count` descriptors can be opened beside the few
 * that any tool has. Returns how many of them can be.
 */
size_t descriptors_reserve(size_t count);
