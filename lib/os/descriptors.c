#include "os/descriptors.h"

#include <glib.h>
#include <sys/resource.h>

#define USUAL 64

size_t descriptors_reserve(size_t count)
{
    rlim_t needed = count + USUAL;
    struct rlimit files = {needed, needed};

    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < needed) {
        files.rlim_cur = MIN(files.rlim_max, needed);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return CLAMP(files.rlim_cur, USUAL + 1, needed) - USUAL;
}
