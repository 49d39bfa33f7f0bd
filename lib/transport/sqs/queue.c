/* From a URL to a queue: its name, its account, and the service's own URL for it. */
#include "transport/sqs/api.h"

/* sqs://NAME, sqs://HOST/NAME, sqs://HOST/ACCOUNT/NAME, or any of them with ?queue=NAME. */
static json_t *name_queue(struct api *api, const struct url *url, const char **host)
{
    const char *path = url_text(url, "queue") ? url_text(url, "queue") : url->path;
    const char *slash = strrchr(path, '/');

    *host = *path && *url->hosts ? url->hosts : NULL;
    if (!*path)
        path = url->hosts;
    api->name = g_strdup(slash ? slash + 1 : path);
    api->fifo = g_str_has_suffix(api->name, ".fifo");
    if (!g_regex_match_simple("^[\\w-]+(\\.fifo)?$", api->name, G_REGEX_RAW, 0))
        return NULL;
    if (!slash)
        return json_pack("{ss}", "QueueName", api->name);
    return json_pack("{ss ss%}", "QueueName", api->name, "QueueOwnerAWSAccountId", path,
                     (size_t)(slash - path));
}

static bool on_found(G_GNUC_UNUSED void *state, GPtrArray *items, json_t *reply, GError **error)
{
    struct api *api = items->pdata[0];

    if (error_is(*error, INBOX_ERROR_DATA))
        (*error)->code = INBOX_ERROR_SETUP;
    if (!reply)
        return false;
    api->queue_url = g_strdup(api_text(reply, "QueueUrl"));
    link_set_up(api->link);
    return true;
}

static bool await_keys(struct api *api, GError **error)
{
    api->renews = true;
    renewal_use(provider_as_issuer(g_steal_pointer(&api->account.provider)));
    if (!renewal_await(api->link, error))
        return false;
    account_take_keys(&api->account, renewal_parts());
    return true;
}

static bool load_account(struct api *api, const char *host, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (account_load(&api->account, api->link->url, host, &cause))
        return !api->account.provider || await_keys(api, error);
    if (error_is(cause, INBOX_ERROR_IO))
        cause->code = (int)api_lack_of_keys(api);
    return error_pass(error, &cause);
}

bool api_open(struct api *api, struct link *link, void *state, GError **error)
{
    const char *host;
    g_autoptr(json_t) arguments = name_queue(api, link->url, &host);
    GPtrArray *items;

    api->link = link;
    api->state = state;
    api->multi = curl_multi_init();
    if (!arguments)
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL must be sqs://QUEUE or sqs://HOST/ACCOUNT/QUEUE");
    if (!load_account(api, host, error))
        return false;
    items = g_ptr_array_new();
    g_ptr_array_add(items, api);
    api_call(api, "GetQueueUrl", g_steal_pointer(&arguments), on_found, items);
    return true;
}
