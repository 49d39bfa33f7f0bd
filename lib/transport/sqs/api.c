#include "transport/sqs/api.h"

#include "base/units.h"
#include "transport/sqs/refusal.h"
#include "transport/sqs/xml.h"

#include <poll.h>

#define MAX_TRIES 3

/* How long to wait for an answer, on top of the time that a long poll is asked to wait. */
#define ANSWER_TIMEOUT_S 20

struct request {
    const char *action;
    CURL *easy;
    struct curl_slist *headers;
    GString *answer;
    char problem[CURL_ERROR_SIZE];
    api_callback *callback;
    GPtrArray *items;
    int tries;
    int64_t retry_at_ms; /* 0 while it is under way */
};

const char *api_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text ? text : "";
}

json_t *api_entry(size_t position)
{
    return json_pack("{so}", "Id", json_sprintf("%zu", position));
}

json_t *api_find_entry(json_t *reply, const char *list, size_t position)
{
    g_autofree char *id = g_strdup_printf("%zu", position);
    json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(reply, list), i, entry) {
        if (g_str_equal(api_text(entry, "Id"), id))
            return entry;
    }
    return NULL;
}

static size_t collect(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *answer)
{
    g_string_append_len(answer, bytes, (gssize)count);
    return count;
}

static void add_header(struct request *request, const char *start, const char *rest)
{
    g_autofree char *line = g_strconcat(start, rest, NULL);

    request->headers = curl_slist_append(request->headers, line);
}

static void sign(struct request *request, const struct account *account)
{
    g_autofree char *scope = g_strdup_printf("aws:amz:%s:sqs", account->region);

    g_clear_pointer(&request->headers, curl_slist_free_all);
    add_header(request, "Content-Type: application/x-amz-json-1.0", NULL);
    add_header(request, "X-Amz-Target: AmazonSQS.", request->action);
    if (account->token)
        add_header(request, "X-Amz-Security-Token: ", account->token);
    curl_easy_setopt(request->easy, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(request->easy, CURLOPT_AWS_SIGV4, scope);
    curl_easy_setopt(request->easy, CURLOPT_USERNAME, account->key_id);
    curl_easy_setopt(request->easy, CURLOPT_PASSWORD, account->secret);
}

static void set_body(struct request *request, const json_t *arguments)
{
    long wait_s = (long)json_integer_value(json_object_get(arguments, "WaitTimeSeconds"));
    char *body = json_dumps(arguments, JSON_COMPACT);

    curl_easy_setopt(request->easy, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(request->easy, CURLOPT_TIMEOUT, wait_s + ANSWER_TIMEOUT_S);
    free(body);
}

static void start(struct api *api, struct request *request)
{
    request->retry_at_ms = 0;
    sign(request, &api->account);
    curl_multi_add_handle(api->multi, request->easy);
}

void api_call(struct api *api, const char *action, json_t *arguments, api_callback *callback,
              GPtrArray *items)
{
    struct request *request = g_new(struct request, 1);
    const char *authorities = g_getenv("AWS_CA_BUNDLE");
    CURL *easy = curl_easy_init();

    *request = (struct request){
        .action = action,
        .easy = easy,
        .answer = g_string_new(NULL),
        .callback = callback,
        .items = items,
    };
    if (api->queue_url)
        json_object_set_new(arguments, "QueueUrl", json_string(api->queue_url));
    set_body(request, arguments);
    json_decref(arguments);
    curl_easy_setopt(easy, CURLOPT_URL, api->account.endpoint);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)LINK_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, request->answer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, request->problem);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
    if (authorities && *authorities)
        curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
    /* The first request is the test of whether the service is there at all. */
    if (!api->link->up)
        curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(2 * LINK_TIMEOUT_MS));
    g_queue_push_tail(&api->requests, request);
    start(api, request);
}

static void free_request(struct api *api, struct request *request)
{
    g_queue_remove(&api->requests, request);
    curl_multi_remove_handle(api->multi, request->easy);
    curl_easy_cleanup(request->easy);
    curl_slist_free_all(request->headers);
    g_string_free(request->answer, true);
    g_clear_pointer(&request->items, g_ptr_array_unref);
    g_free(request);
}

enum inbox_error api_lack_of_keys(const struct api *api)
{
    return api->link->one_off ? INBOX_ERROR_SETUP : INBOX_ERROR_UNAVAILABLE;
}

static enum inbox_error classify(const struct api *api, long status, enum refusal refusal)
{
    if (refusal_is_passing(status, refusal))
        return INBOX_ERROR_UNAVAILABLE;
    if (refusal == REFUSAL_EXPIRED)
        return api_lack_of_keys(api);
    if (refusal == REFUSAL_NO_QUEUE)
        return INBOX_ERROR_NOT_FOUND;
    return status == 413 || refusal == REFUSAL_UNFIT ? INBOX_ERROR_DATA : INBOX_ERROR_SETUP;
}

/* Errors from the gateways in front of SQS, and from its emulators, are XML. */
static void report_refusal(const struct api *api, const struct request *request, long status,
                           const json_t *reply, GError **error)
{
    const char *xml = request->answer->str;
    const char *message =
        api_text(reply, json_object_get(reply, "message") ? "message" : "Message");
    g_autofree char *type = reply ? g_strdup(api_text(reply, "__type")) : xml_text(xml, "Code");
    g_autofree char *text = reply ? g_strdup(message) : xml_text(xml, "Message");
    const char *hash = strchr(type, '#');
    enum refusal refusal = refusal_of(type, text);
    enum inbox_error kind = classify(api, status, refusal);

    if (api->renews && (kind == INBOX_ERROR_SETUP || refusal == REFUSAL_EXPIRED))
        renewal_note_refusal();
    /* After its first line, AWS quotes the request that it expected, with the session token. */
    error_set(error, kind, "SQS returned an error for the queue %s: %s (HTTP %ld): %.*s", api->name,
              hash ? hash + 1 : type, status, (int)strcspn(text, "\r\n"), text);
}

static void report_transfer(const struct request *request, CURLcode code, GError **error)
{
    error_set(error, refusal_of_transfer(code), "cannot reach SQS: %s",
              *request->problem ? request->problem : curl_easy_strerror(code));
}

static json_t *read_reply(const struct api *api, const struct request *request, CURLcode code,
                          GError **error)
{
    g_autoptr(json_t) reply =
        json_loadb(request->answer->str, request->answer->len, JSON_ALLOW_NUL, NULL);
    long status = 0;

    curl_easy_getinfo(request->easy, CURLINFO_RESPONSE_CODE, &status);
    if (code != CURLE_OK)
        report_transfer(request, code, error);
    else if (status != 200)
        report_refusal(api, request, status, reply, error);
    else if (!json_is_object(reply))
        error_set(error, INBOX_ERROR_UNAVAILABLE, "the answer from SQS is not a JSON object");
    else
        return g_steal_pointer(&reply);
    return NULL;
}

static void plan_retry(struct api *api, struct request *request)
{
    curl_multi_remove_handle(api->multi, request->easy);
    g_string_truncate(request->answer, 0);
    request->retry_at_ms = clock_ms() + reconnect_delay_ms(request->tries + 1);
    if (!api->renews)
        account_renew(&api->account, api->link->url);
}

static bool finish(struct api *api, struct request *request, CURLcode code, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) reply = read_reply(api, request, code, &cause);
    bool carry_on;

    if (!reply && !error_is(cause, INBOX_ERROR_DATA) && api->link->up &&
        ++request->tries < MAX_TRIES) {
        plan_retry(api, request);
        return true;
    }
    carry_on = request->callback(api->state, request->items, reply, &cause);
    free_request(api, request);
    return carry_on || error_pass(error, &cause);
}

bool api_work(struct api *api, GError **error)
{
    int count;

    curl_multi_perform(api->multi, &count);
    for (CURLMsg *news; (news = curl_multi_info_read(api->multi, &count));) {
        void *request;

        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &request);
        if (!finish(api, request, news->data.result, error))
            return false;
    }
    return true;
}

static void retry_when_due(struct api *api, struct request *request)
{
    if (request->retry_at_ms > clock_ms())
        link_wake_within(api->link, request->retry_at_ms - clock_ms());
    else if (request->retry_at_ms && !(api->renews && renewal_is_replacing()))
        start(api, request);
}

void api_listen(struct api *api)
{
    fd_set readers = {0};
    fd_set writers = {0};
    fd_set others = {0};
    long timeout_ms;
    int last_fd;

    if (api->renews && renewal_step(api->link))
        account_take_keys(&api->account, renewal_parts());
    for (const GList *each = api->requests.head; each; each = each->next)
        retry_when_due(api, each->data);
    curl_multi_fdset(api->multi, &readers, &writers, &others, &last_fd);
    for (int fd = 0; fd <= last_fd; fd++) {
        int events = (FD_ISSET(fd, &readers) ? POLLIN : 0) | (FD_ISSET(fd, &writers) ? POLLOUT : 0);

        if (events)
            link_wake_on(api->link, fd, (short)events);
    }
    curl_multi_timeout(api->multi, &timeout_ms);
    if (timeout_ms >= 0)
        link_wake_within(api->link, timeout_ms);
    /* libcurl asks to be called this often while it has no descriptor to show. */
    if (last_fd < 0 && api->requests.length)
        link_wake_within(api->link, 100);
}

void api_close(struct api *api)
{
    while (api->requests.length)
        free_request(api, g_queue_peek_head(&api->requests));
    curl_multi_cleanup(api->multi);
    account_clear(&api->account);
    g_free(api->name);
    g_free(api->queue_url);
}
