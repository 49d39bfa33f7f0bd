/* The test vectors that senders have published, and what Retry-After may say. */
#include "transport/http/reply.h"
#include "transport/http/signature.h"

struct vector {
    const char *origin;
    const char *sender;
    const char *secret;
    int64_t signed_s;
    const char *headers[3][2];
    const char *body;
};

static const struct vector vectors[] = {
    {"GitHub's docs, Validating webhook deliveries",
     "github",
     "It's a Secret to Everybody",
     0,
     {{"X-Hub-Signature-256",
       "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}},
     "Hello, World!"},
    {"Slack's docs, Verifying requests from Slack",
     "slack",
     "8f742231b10e8888abcd99yyyzzz85a5",
     1531420618,
     {{"X-Slack-Request-Timestamp", "1531420618"},
      {"X-Slack-Signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"}},
     "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
     "&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
     "&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmib"
     "IGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"},
    {"the libraries of Standard Webhooks",
     "standard",
     "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
     1614265330,
     {{"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"},
      {"webhook-timestamp", "1614265330"},
      {"webhook-signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="}},
     "{\"test\": 2432232314}"},
    {"Svix's docs, Verifying webhooks manually",
     "standard",
     "whsec_plJ3nmyCDGBKInavdOK15jsl",
     1731705121,
     {{"svix-id", "msg_loFOjxBNrRLzqYUf"},
      {"svix-timestamp", "1731705121"},
      {"svix-signature", "v1,rAvfW3dJ/X/qxhsaXPOyyCGmRKsaKWcsNccKXlIktD0="}},
     "{\"event_type\":\"ping\",\"data\":{\"success\":true}}"},
};

static bool accepts(const struct vector *vector, const char *secret, const char *more_body,
                    int64_t late_s)
{
    const struct sender *sender = sender_find(vector->sender);
    g_autoptr(GPtrArray) keys = signature_keys_new();
    g_autoptr(GArray) headers = g_array_new(false, false, sizeof(struct request_header));
    g_autoptr(GString) body = g_string_append(g_string_new(vector->body), more_body);

    for (size_t i = 0; i < G_N_ELEMENTS(vector->headers) && vector->headers[i][0]; i++) {
        struct request_header header = {vector->headers[i][0], span_of(vector->headers[i][1])};

        g_array_append_val(headers, header);
    }
    g_assert_true(signature_add_keys(keys, sender, secret, NULL));
    return signature_check(sender, keys, &(struct request){.headers = headers, .body = body},
                           vector->signed_s + late_s, NULL);
}

static void test_vectors(void)
{
    for (const struct vector *vector = vectors; vector < vectors + G_N_ELEMENTS(vectors);
         vector++) {
        g_test_message("from %s", vector->origin);
        g_assert_true(accepts(vector, vector->secret, "", 300));
        g_assert_true(accepts(vector, vector->secret, "", -300));
        g_assert_false(accepts(vector, vector->secret, "\n", 0));
        g_assert_false(accepts(vector, "b3RoZXI=", "", 0));
        g_assert_cmpint(accepts(vector, vector->secret, "", 301), ==, !vector->signed_s);
        g_assert_cmpint(accepts(vector, vector->secret, "", -301), ==, !vector->signed_s);
    }
}

static void test_spellings_of_a_key(void)
{
    const struct sender *standard = sender_find("standard");
    g_autoptr(GPtrArray) keys = signature_keys_new();

    g_assert_true(accepts(&vectors[2], "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "", 0));
    g_assert_true(accepts(&vectors[2], "v1,whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "", 0));
    g_assert_true(signature_add_keys(keys, standard, "whsec_a2V5cw", NULL));
    g_assert_true(signature_add_keys(keys, standard, "plain words!", NULL));
    g_assert_false(signature_add_keys(keys, standard, "whsec_", NULL));
    g_assert_cmpuint(keys->len, ==, 2);
    g_assert_cmpmem(g_bytes_get_data(keys->pdata[0], NULL), g_bytes_get_size(keys->pdata[0]),
                    "keys", 4);
}

static void test_retry_after(void)
{
    const int64_t now_s = 784111777 - 90;
    const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        {" 120\r\n", 120000},
        {"1.5", 1500},
        {"0", 1000},
        {"99999999999999999999999", REPLY_LONGEST_WAIT_MS},
        {"Sun, 06 Nov 1994 08:49:37 GMT", 90000},
        {"Sunday, 06-Nov-94 08:49:37 GMT", 90000},
        {"Sun Nov  6 08:49:37 1994", 90000},
        {"Sat, 05 Nov 1994 08:49:37 GMT", 1000},
        {"-5", -1},
        {"soon", -1},
        {"", -1},
        {NULL, -1},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpint(reply_wait_ms(cases[i].text, now_s), ==, cases[i].ms);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/http/published-vectors", test_vectors);
    g_test_add_func("/http/spellings-of-a-key", test_spellings_of_a_key);
    g_test_add_func("/http/retry-after", test_retry_after);
    return g_test_run();
}
