#include "os/async.h"

#include <glib.h>
#include <malloc.h>
#include <stdbool.h>

struct async_job {
    void (*work)(void *data);
    void (*done)(void *data);
    void *data;
};

static gboolean finish(void *data)
{
    struct async_job *job = data;

    job->done(job->data);
    return G_SOURCE_REMOVE;
}

static void run(void *data, G_GNUC_UNUSED void *unused)
{
    struct async_job *job = data;

    job->work(job->data);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish, job, g_free);
}

void async_start(void (*work)(void *data), void (*done)(void *data), void *data)
{
    static GThreadPool *pool;
    struct async_job *job = g_new(struct async_job, 1);

    if (!pool) {
        /* A heap for each thread would take 64 MiB of address space apiece. */
        mallopt(M_ARENA_MAX, 1);
        pool = g_thread_pool_new(run, NULL, -1, false, NULL);
    }
    *job = (struct async_job){work, done, data};
    g_thread_pool_push(pool, job, NULL);
}
