#include "serve/service.h"

#include "base/log.h"

#define BORROW_US (5 * G_USEC_PER_SEC)

void service_open(struct service *service, const char *db)
{
    service->clock_offset_ms = g_get_real_time() / 1000 - clock_ms();
    service->history = history_new();
    for (int pool = 0; pool < POOLS; pool++)
        service->idle[pool] = g_async_queue_new();
    for (int i = 0; i < SERVICE_STORES; i++) {
        service->stores[i] = store_new_reader(db);
        g_async_queue_push(service->idle[i < SERVICE_SHARED_STORES ? POOL_SHARED : POOL_WAITERS],
                           service->stores[i]);
    }
}

struct store *service_borrow(struct service *service, enum pool pool, GError **error)
{
    struct store *store = g_async_queue_timeout_pop(service->idle[pool], BORROW_US);

    if (!store)
        error_set(error, INBOX_ERROR_UNAVAILABLE, "too many requests at once");
    return store;
}

/* The store that was returned last is borrowed next, so a quiet server holds one connection. */
void service_return(struct service *service, enum pool pool, struct store *store)
{
    g_async_queue_push_front(service->idle[pool], store);
}

bool service_begin(struct service *service, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!store_connect(service->stores[0], &cause)) {
        if (!error_is(cause, INBOX_ERROR_UNAVAILABLE))
            return error_pass(error, &cause);
        log_warn("database_unavailable", "%s", cause->message);
    }
    for (int i = 0; i < SERVICE_STORES; i++)
        store_outlast(service->stores[i]);
    return true;
}

int64_t service_time(const struct service *service)
{
    return (service->clock_offset_ms + clock_ms()) / 1000;
}

void service_note_failure(struct service *service, const GError *failure)
{
    GError *copy = error_is(failure, INBOX_ERROR_SETUP) ? g_error_copy(failure) : NULL;

    if (copy && !atomic_compare_exchange_strong(&service->fatal, &(GError *){NULL}, copy))
        g_error_free(copy);
}

void service_interrupt(struct service *service)
{
    for (int i = 0; i < SERVICE_STORES; i++)
        store_interrupt(service->stores[i]);
}

void service_close(struct service *service)
{
    for (int i = 0; i < SERVICE_STORES; i++)
        store_free(service->stores[i]);
    for (int pool = 0; pool < POOLS; pool++)
        g_async_queue_unref(service->idle[pool]);
    history_free(service->history);
    if (service->fatal)
        g_error_free(service->fatal);
}
