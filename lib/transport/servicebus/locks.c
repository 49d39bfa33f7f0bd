#include "transport/servicebus/locks.h"

#include "base/log.h"
#include "transport/servicebus/condition.h"
#include "transport/servicebus/values.h"

#define TOKENS_PER_REQUEST 100
#define RESPONSE_CREDIT 1000
#define STATUS_OK 200
#define STATUS_LOCK_LOST 410

/* A lock expires by Azure's clock, so bound the renewal interval in case our clock differs. */
#define LEAST_INTERVAL_MS 1000
#define MOST_INTERVAL_MS 10000

void locks_note(struct locks *locks, int64_t until_ms)
{
    int64_t left_ms = MAX(until_ms, 0) - g_get_real_time() / 1000;

    locks->interval_ms = CLAMP(left_ms / 3, LEAST_INTERVAL_MS, MOST_INTERVAL_MS);
    if (!locks->renew_at_ms)
        locks->renew_at_ms = clock_ms() + locks->interval_ms;
}

/* The names are new each time, since the broker may not have forgotten the last links yet. */
static void attach(struct locks *locks, struct peer *peer)
{
    g_autofree char *node = g_strconcat(peer->endpoint.address, "/$management", NULL);
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *asking = g_strconcat("inbox-lock-requests-", uuid, NULL);
    g_autofree char *reply_to = g_strconcat("inbox-lock-responses-", uuid, NULL);

    locks->answered = false;
    locks->requests = pn_sender(peer->session, asking);
    pn_terminus_set_address(pn_link_source(locks->requests), reply_to);
    pn_terminus_set_address(pn_link_target(locks->requests), node);
    pn_link_set_snd_settle_mode(locks->requests, PN_SND_SETTLED);
    pn_link_open(locks->requests);
    locks->responses = pn_receiver(peer->session, reply_to);
    pn_terminus_set_address(pn_link_source(locks->responses), node);
    pn_terminus_set_address(pn_link_target(locks->responses), reply_to);
    pn_link_open(locks->responses);
    pn_link_flow(locks->responses, RESPONSE_CREDIT);
}

static void put_text(pn_data_t *data, const char *text)
{
    pn_data_put_string(data, pn_bytes(strlen(text), text));
}

/* The tag is the token as .NET lays out a GUID: its first three fields are little-endian. */
static void put_token(pn_data_t *tokens, pn_delivery_tag_t tag)
{
    static const int order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    pn_uuid_t token;

    if (tag.size != sizeof token.bytes)
        return;
    for (size_t i = 0; i < sizeof token.bytes; i++)
        token.bytes[i] = tag.start[order[i]];
    pn_data_put_uuid(tokens, token);
}

static void address_request(pn_message_t *request, const struct locks *locks, struct peer *peer)
{
    pn_data_t *properties = pn_message_properties(request);

    pn_message_set_id(request, (pn_msgid_t){.type = PN_ULONG, .u.as_ulong = peer->last_tag});
    pn_message_set_reply_to(request, pn_link_name(locks->responses));
    pn_data_put_map(properties);
    pn_data_enter(properties);
    put_text(properties, "operation");
    put_text(properties, "com.microsoft:renew-lock");
    put_text(properties, "associated-link-name");
    put_text(properties, pn_link_name(peer->main_link));
}

/* Ask to renew some locks, starting at `held`. Returns the first delivery that was left out. */
static pn_delivery_t *send_request(struct locks *locks, struct peer *peer, pn_delivery_t *held)
{
    g_autoptr(pn_message_t) request = pn_message();
    g_autoptr(GByteArray) bytes = NULL;
    pn_data_t *body = pn_message_body(request);
    int most = locks->singly ? 1 : TOKENS_PER_REQUEST;

    address_request(request, locks, peer);
    pn_data_put_map(body);
    pn_data_enter(body);
    put_text(body, "lock-tokens");
    pn_data_put_array(body, false, PN_UUID);
    pn_data_enter(body);
    for (int i = 0; held && i < most; i++, held = pn_unsettled_next(held))
        put_token(body, pn_delivery_tag(held));
    bytes = peer_encode(request);
    if (bytes)
        pn_delivery_settle(peer_send(peer, locks->requests, bytes));
    return held;
}

static void warn_once(struct locks *locks, const char *cause)
{
    if (!locks->warned)
        log_warn("lock_lost", "locks were not renewed, so messages may be delivered again: %s",
                 cause);
    locks->warned = true;
}

static bool can_ask(struct locks *locks, struct peer *peer)
{
    if (!locks->requests)
        attach(locks, peer);
    return pn_link_queued(locks->requests) == 0;
}

static void renew_soon(struct locks *locks)
{
    locks->renew_at_ms = MIN(locks->renew_at_ms, clock_ms() + LEAST_INTERVAL_MS);
}

void locks_renew(struct locks *locks, struct peer *peer)
{
    pn_delivery_t *held = pn_unsettled_head(peer->main_link);

    if (!held) {
        locks->renew_at_ms = 0;
        locks->singly = false;
    }
    if (!locks->renew_at_ms)
        return;
    if (clock_ms() >= locks->renew_at_ms) {
        locks->renew_at_ms = clock_ms() + locks->interval_ms;
        for (bool asking = can_ask(locks, peer); asking && held;)
            held = send_request(locks, peer, held);
    }
    link_wake_within(peer->link, locks->renew_at_ms - clock_ms());
}

static void take_status(struct locks *locks, int status)
{
    g_autofree char *cause = g_strdup_printf("status %d", status);

    locks->answered = true;
    if (status == STATUS_OK)
        return;
    warn_once(locks, cause);
    /* A request has one status, so one lost lock would fail the renewal of the others. */
    if (status == STATUS_LOCK_LOST && !locks->singly) {
        locks->singly = true;
        renew_soon(locks);
    }
}

void locks_take_response(struct locks *locks, pn_delivery_t *delivery)
{
    bool is_current = pn_delivery_link(delivery) == locks->responses;
    g_autoptr(GByteArray) bytes = is_current ? peer_receive(delivery) : NULL;
    g_autoptr(pn_message_t) response = pn_message();
    pn_data_t *properties = pn_message_properties(response);

    if (!bytes)
        return;
    pn_delivery_update(delivery, PN_ACCEPTED);
    pn_delivery_settle(delivery);
    pn_link_flow(locks->responses, 1);
    if (bytes->len && pn_message_decode(response, (const char *)bytes->data, bytes->len) == 0 &&
        value_find(properties, "statusCode"))
        take_status(locks, pn_data_get_int(properties));
}

static void drop_link(pn_link_t *link)
{
    pn_link_close(link);
    pn_link_free(link);
}

void locks_take_detach(struct locks *locks, pn_link_t *detached)
{
    g_autofree char *cause = condition_text(pn_link_remote_condition(detached));

    if (detached != locks->requests && detached != locks->responses)
        return;
    /* Azure also detaches links that have been idle for a while, and no lock is lost then. */
    if (!locks->answered)
        warn_once(locks, cause);
    g_clear_pointer(&locks->requests, drop_link);
    g_clear_pointer(&locks->responses, drop_link);
    renew_soon(locks);
}
