#include "serve/sampler.h"

#include "serve/api.h"

#define INTERVAL_US (10 * G_USEC_PER_SEC)

struct sampler {
    struct service *service;
    GAsyncQueue *stop;
    GThread *thread;
};

/*
 * A failed reading only leaves a gap. Logging the cause, or stopping for it, is left to requests.
 */
static void take_sample(struct service *service)
{
    struct store *store = service_borrow(service, POOL_SHARED, NULL);
    g_auto(report_t) report = {0};

    if (!store)
        return;
    if (store_report(store, service->inbox, REPORT_DEPTHS, &report, NULL))
        history_add(service->history, &report, service_time(service));
    service_return(service, POOL_SHARED, store);
}

static void *run(void *data)
{
    const struct sampler *sampler = data;

    do
        take_sample(sampler->service);
    while (!g_async_queue_timeout_pop(sampler->stop, INTERVAL_US));
    return NULL;
}

struct sampler *sampler_start(struct service *service)
{
    struct sampler *sampler = g_new(struct sampler, 1);

    sampler->service = service;
    sampler->stop = g_async_queue_new();
    sampler->thread = g_thread_new("sampler", run, sampler);
    return sampler;
}

void sampler_stop(struct sampler *sampler)
{
    g_async_queue_push(sampler->stop, sampler);
    g_thread_join(sampler->thread);
    g_async_queue_unref(sampler->stop);
    g_free(sampler);
}

bool api_history(const struct call *call, GError **error)
{
    static const struct cli_option options[] = {{"after", 0, CLI_TEXT, 0, "TIME", NULL}, {0}};
    g_auto(cli_t) cli = {0};
    GString *body = call->exchange->body;
    const char *text = "0";
    int64_t after;

    if (!call_read_query(call, &cli, (struct cli_group[]){{options, &text}, {0}}, error))
        return false;
    if (!g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, &after, NULL))
        return error_set(error, INBOX_ERROR_USAGE, "after: '%s' is not a Unix time", text);
    g_string_append_printf(
        body, "{\"now\":%" G_GINT64_FORMAT ",\"inboxes\":", service_time(call->service));
    history_append_json(body, call->service->history, call->inbox, after);
    return g_string_append(body, "}\n");
}
