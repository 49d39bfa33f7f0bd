#include "generate.h"

#include "message/envelope.h"

static struct span random_bytes(GRand *random, int ceiling, GStringChunk *arena)
{
    char bytes[12];
    size_t length = (size_t)g_rand_int_range(random, 0, sizeof bytes);

    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)g_rand_int_range(random, 0, ceiling);
    return span_keep(arena, (struct span){bytes, length});
}

static struct message random_message(GRand *random, struct span json, GStringChunk *arena)
{
    static const char *const texts[] = {NULL, "a", "é \"\\", "\n\x01\x7f", "17", "null"};
    static const char *const versions[] = {NULL, "2", "1.10", "\"v\\n\""};
    static const char *const headers[] = {NULL, "{}", "{\"a\": [1e400], \"a\":\"\\u0000\"}"};
    static const enum payload_kind kinds[] = {PAYLOAD_JSON, PAYLOAD_TEXT, PAYLOAD_BYTES};
    struct message message = {.payload = json};

    for (const struct message_field *field = message_fields; field->name; field++)
        *message_field(&message, field) = PICK(random, texts);
    message.version = PICK(random, versions);
    message.headers = PICK(random, headers);
    message.priority = (int32_t)g_rand_int(random);
    *(g_rand_boolean(random) ? &message.delay_ms : &message.visible_at_us) = g_rand_int(random);
    message.has_ttl = g_rand_boolean(random);
    *(message.has_ttl ? &message.ttl_ms : &message.expires_at_us) = g_rand_int_range(random, 0, 3);
    message.supersede = g_rand_boolean(random);
    message.payload_kind = PICK(random, kinds);
    if (message.payload_kind != PAYLOAD_JSON)
        message.payload =
            random_bytes(random, message.payload_kind == PAYLOAD_TEXT ? 128 : 256, arena);
    return message;
}

static void assert_same(const struct message *one, const struct message *other)
{
    for (const struct message_field *field = message_fields; field->name; field++)
        g_assert_cmpstr(*message_field(one, field), ==, *message_field(other, field));
    g_assert_cmpstr(one->version, ==, other->version);
    g_assert_cmpstr(one->headers, ==, other->headers);
    g_assert_cmpint(one->priority, ==, other->priority);
    g_assert_cmpint(one->delay_ms, ==, other->delay_ms);
    g_assert_cmpint(one->visible_at_us, ==, other->visible_at_us);
    g_assert_cmpint(one->expires_at_us, ==, other->expires_at_us);
    g_assert_cmpint(one->has_ttl, ==, other->has_ttl);
    g_assert_cmpint(one->ttl_ms, ==, other->ttl_ms);
    g_assert_cmpint(one->supersede, ==, other->supersede);
    g_assert_cmpint(one->payload_kind, ==, other->payload_kind);
    g_assert_cmpuint(one->payload.length, ==, other->payload.length);
    g_assert_cmpint(memcmp(one->payload.data, other->payload.data, one->payload.length), ==, 0);
}

static void a_message_survives_the_round_trip(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) json = g_string_new(NULL);

    for (int round = 0; round < ROUNDS; round++) {
        struct message sent;
        struct message received;

        generate_json(random, " \t", line, json);
        sent = random_message(random, span_of_string(json), arena);
        envelope_append(g_string_truncate(line, 0), &sent);
        g_assert_true(strchr(line->str, '\n') == line->str + line->len - 1);
        g_assert_true(envelope_parse(span_of_string(line), arena, &received, NULL, NULL));
        assert_same(&sent, &received);
    }
}

static void a_fault_names_its_member_and_spares_the_others(void)
{
    static const char *const cases[][2] = {
        {"\"id\":[]", "id must be a string or a number"},
        {"\"id\":1,\"id\":2", "id is given twice"},
        {"\"payload\":1,\"payload_text\":\"\"", "payload_text is a second payload"},
        {"\"payload_text\":1", "payload_text must be a string"},
        {"\"payload_base64\":\"a-b_\"", "payload_base64 is not padded base64"},
        {"\"payload_base64\":\"YQ\"", "payload_base64 is not padded base64"},
        {"\"priority\":1.5", "priority must be a whole number"},
        {"\"priority\":2147483648", "priority must be a whole number"},
        {"\"headers\":[]", "headers must be an object"},
        {"\"visible_at\":\"2030-01-01T00:00:00\"", "visible_at is a time with no zone"},
        {"\"delay\":1,\"visible_at\":\"2030-01-01T00:00:00Z\"", "visible_at is ambiguous"},
        {"\"expires_at\":17", "expires_at is not an RFC 3339 time"},
        {"\"expires_at\":\"2030-01-01T00:00:00Z\",\"ttl\":1", "ttl is ambiguous"},
        {"\"supersede\":\"yes\"", "supersede must be true or false"},
    };
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strdup_printf("{%s,\"type\":\"t\"}", cases[i][0]);
        struct message message;

        g_assert_false(envelope_parse(span_of(line), arena, &message, NULL, &error));
        assert_complaint(&error, cases[i][1]);
        g_assert_cmpstr(message.type, ==, "t");
    }
}

static void null_is_absent_but_for_the_payload(void)
{
    const char *line = "{\"id\":null,\"payload_text\":null,\"payload\":null,\"other\":null}";
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);
    struct message message;

    g_assert_true(envelope_parse(span_of(line), arena, &message, NULL, NULL));
    assert_same(&message,
                &(struct message){.payload_kind = PAYLOAD_JSON, .payload = span_of("null")});
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST("envelope", a_message_survives_the_round_trip);
    ADD_TEST("envelope", a_fault_names_its_member_and_spares_the_others);
    ADD_TEST("envelope", null_is_absent_but_for_the_payload);
    return g_test_run();
}
