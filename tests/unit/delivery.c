/* What a delivery's headers and body become, foreign envelopes included. */
#include "transport/delivery.h"

#include "base/scan.h"
#include "message/foreign.h"
#include "transport/parcel.h"

#define EVENT "application/cloudevents+json"
#define MASSTRANSIT "application/vnd.masstransit+json"
#define ATTRIBUTES "'specversion':'1.0','source':'/s','id':'1','type':'t'"
#define BARE "'specversion':'1.0','source':'/s','id':'1'"
#define KEPT "'headers':{" BARE "}"
#define BATCH "application/cloudevents-batch+json"
#define CAPITALS "'SpecVersion':'1.0','Source':'/s','Id':'1','Type':'t'"
#define COMMON "'MessageId':'m','CorrelationId':'c','InitiatorId':'b','ConversationId':'v'"
#define MT_KAFKA COMMON ",'SourceAddress':'loopback://h/','DestinationAddress':'loopback://h/t'"
#define MT_RAW                                                                                     \
    "'MessageId':'m','CorrelationId':'c','MT-InitiatorId':'b','MT-Source-Address':'loopback://h/"  \
    "',"                                                                                           \
    "'MT-Activity-Id':'|old.','Diagnostic-Id':'00-1'"
#define BOM "\xef\xbb\xbf"
#define GZIPPED_LIST "H4sIAAAAAAACA4s2jAUAuDIvTAMAAAA=" /* [1] */

/* In these texts ' stands for ". */
static const struct example {
    const char *name;
    const char *content_type;
    const char *headers;
    const char *body;
    const char *envelope; /* or a part of the cause of its quarantine */
} examples[] = {
    {"a-structured-event-is-unwrapped", "Application/CloudEvents+JSON; charset=utf-8", NULL,
     "{" ATTRIBUTES ",'partitionkey':'k','subject':null,'data':{'a':1.50}}",
     "{'id':'/s 1','type':'t','key':'k'," KEPT ",'payload':{'a':1.50}}"},
    {"a-binary-event-is-the-same", NULL,
     "{'cloudEvents:specversion':'1.0','cloudEvents_source':'/s','ce-id':'1','ce_type':'t'}", "[]",
     "{'id':'/s 1','type':'t'," KEPT ",'payload':[]}"},
    {"an-event-may-have-no-data", EVENT, NULL, "{" ATTRIBUTES "}",
     "{'id':'/s 1','type':'t'," KEPT ",'payload':null}"},
    {"an-events-text-is-decoded", EVENT, NULL,
     "{" ATTRIBUTES ",'datacontenttype':'text/xml','data':'<a\\/>'}",
     "{'id':'/s 1','type':'t','content_type':'text/xml'," KEPT ",'payload_text':'<a/>'}"},
    {"an-events-bytes-are-decoded", EVENT, NULL, "{" ATTRIBUTES ",'data_base64':'AP8='}",
     "{'id':'/s 1','type':'t'," KEPT ",'payload_base64':'AP8='}"},
    {"a-space-in-a-source-cannot-pass-for-the-separator", EVENT, NULL,
     "{'specversion':'1.0','source':'a b','id':'c','type':'t'}",
     "{'id':'a\\\\ b c','type':'t','headers':{'specversion':'1.0','source':'a b','id':'c'},"
     "'payload':null}"},
    {"an-event-needs-a-source", EVENT, NULL, "{'specversion':'1.0','id':'1','type':'t'}",
     "it has no source"},
    {"an-event-of-another-version-is-refused", EVENT, NULL, "{" ATTRIBUTES ",'specversion':'0.3'}",
     "specversion is not 1.0"},
    {"an-event-has-one-kind-of-data", EVENT, NULL, "{" ATTRIBUTES ",'data':1,'data_base64':'AA=='}",
     "data and data_base64"},
    {"bad-base64-is-refused", EVENT, NULL, "{" ATTRIBUTES ",'data_base64':'A*=='}", "not base64"},
    {"masstransit-is-unwrapped", MASSTRANSIT, NULL,
     "{'messageId':'m','correlationId':'c','initiatorId':'b','requestId':null,'message':{'a':1},"
     "'headers':{'MT-Activity-Id':'00-1','shop':'n'},'messageType':['urn:message:A:B','x']}",
     "{'id':'m','type':'A:B','correlation_id':'c','causation_id':'b','traceparent':'00-1',"
     "'headers':{'shop':'n','messageType':['urn:message:A:B','x']},'payload':{'a':1}}"},
    {"masstransit-needs-a-message", MASSTRANSIT, NULL, "{'messageId':'m'}", "it has no message"},
    {"a-trace-context-may-be-a-bare-traceparent", NULL, "{'litebus-trace-context':'00-1'}", "1",
     "{'traceparent':'00-1','payload':1}"},
    {"an-unreadable-time-is-not-run-early", NULL, "{'litebus-visible-after':'tomorrow'}", "1",
     "not an RFC 3339 time"},
    {"the-remainder-cannot-set-a-tenant", NULL,
     "{'inbox-envelope':'{\\'tenant\\':\\'x\\',\\'key\\':\\'k\\'}'}", "1",
     "{'key':'k','payload':1}"},
    {"json-that-is-called-text-is-json-if-it-is-an-object", "text/plain", NULL, "{}",
     "{'content_type':'text/plain','payload':{}}"},
    {"a-byte-order-mark-is-skipped", NULL, NULL, BOM " [1]\r\n", "{'payload':[1]}"},
    {"text-keeps-its-byte-order-mark", NULL, NULL, BOM "hi", "{'payload_text':'" BOM "hi'}"},
    {"a-content-type-may-be-quoted-as-by-spring", NULL, "{'contentType':'\\'" EVENT "\\''}",
     BOM "{" ATTRIBUTES "}", "{'id':'/s 1','type':'t'," KEPT ",'payload':null}"},
    {"names-have-any-letter-case", NULL, "{'TraceParent':'00-1','LiteBus-Message-Id':'m'}", "1",
     "{'id':'m','traceparent':'00-1','payload':1}"},
    {"a-plain-id-header-is-the-id", NULL, "{'message_id':'m'}", "1", "{'id':'m','payload':1}"},
    {"the-id-of-an-email-is-not", NULL, "{'Message-ID':'m','MESSAGE_ID':'m'}", "1",
     "{'headers':{'Message-ID':'m','MESSAGE_ID':'m'},'payload':1}"},
    {"an-untrusted-tenant-has-one-spelling", NULL, "{'Tenant-Id':'x'}", "1",
     "{'headers':{'tenant-id':'x'},'payload':1}"},
    {"attributes-have-any-letter-case", NULL,
     "{'Ce-Specversion':'1.0','CE-SOURCE':'/s','cloudevents:id':'1','Ce-Type':'t'}", "1",
     "{'id':'/s 1','type':'t'," KEPT ",'payload':1}"},
    {"knative-writes-no-prefix", NULL, "{" ATTRIBUTES "}", "1",
     "{'id':'/s 1','type':'t'," KEPT ",'payload':1}"},
    {"a-binary-event-may-expire", NULL, "{" ATTRIBUTES ",'expirytime':'2030-01-01T01:00:00+01:00'}",
     "1",
     "{'id':'/s 1','type':'t','expires_at':'2030-01-01T00:00:00.000000Z'," KEPT ",'payload':1}"},
    {"common-names-alone-make-no-event", NULL, "{'id':'1','source':'/s','type':'t'}", "1",
     "{'headers':{'id':'1','source':'/s','type':'t'},'payload':1}"},
    {"bare-attributes-are-in-lower-case", NULL, "{" CAPITALS "}", "1",
     "{'headers':{" CAPITALS "},'payload':1}"},
    {"masstransits-raw-headers-fill-members-and-stay", NULL, "{" MT_RAW "}", "1",
     "{'id':'m','correlation_id':'c','causation_id':'b','traceparent':'00-1',"
     "'headers':{" MT_RAW "},'payload':1}"},
    {"masstransit-is-known-on-kafka-by-its-addresses", NULL, "{" MT_KAFKA "}", "1",
     "{'id':'m','correlation_id':'c','causation_id':'b','headers':{" MT_KAFKA "},'payload':1}"},
    {"common-names-alone-are-not-masstransits", NULL, "{" COMMON "}", "1",
     "{'headers':{" COMMON "},'payload':1}"},
    {"a-delay-outranks-a-time", NULL,
     "{'litebus-visible-after-delay':'00:00:05','litebus-visible-after':'x'}", "1",
     "{'delay':'5000ms','headers':{'litebus-visible-after':'x'},'payload':1}"},
    {"an-unreadable-delay-is-not-run-early", NULL, "{'litebus-visible-after-delay':'5m'}", "1",
     "not a time span"},
    {"gzip-may-come-in-base64", NULL, "{'Content-Encoding':'GZIP'}", GZIPPED_LIST,
     "{'payload':[1]}"},
    {"gzip-that-is-cut-short-is-refused", NULL, "{'content-encoding':'gzip'}",
     "H4sIAAAAAAAAA4s2jAUA", "cut short"},
    {"a-lone-event-is-no-batch", BATCH, NULL, "{" ATTRIBUTES "}",
     "{'id':'/s 1','type':'t'," KEPT ",'payload':null}"},
    {"a-damaged-batch-is-kept-whole", BATCH, NULL, "[{" ATTRIBUTES "},", "not a CloudEvent"},
    {"the-events-of-a-batch-share-only-its-headers", EVENT, "{'message-id':'m'}",
     "[{" ATTRIBUTES ",'partitionkey':'k','a':1},{" ATTRIBUTES "}]",
     "{'id':'/s 1','type':'t','key':'k','headers':{'message-id':'m'," BARE
     ",'a':1},'payload':null}\n"
     "{'id':'/s 1','type':'t','headers':{'message-id':'m'," BARE "},'payload':null}"},
};

static const char *requote(GStringChunk *arena, const char *text)
{
    return text ? g_strdelimit(g_string_chunk_insert(arena, text), "'", '"') : NULL;
}

static void check_example(const void *data)
{
    const struct example *example = data;
    g_autoptr(GStringChunk) arena = g_string_chunk_new(1024);
    g_autoptr(GString) line = g_string_new(NULL);
    struct span body = span_of(requote(arena, example->body));
    struct delivery delivery;
    struct span cause;

    delivery_init(&delivery);
    delivery.message.content_type = example->content_type;
    header_split(delivery.headers, requote(arena, example->headers), arena);
    delivery_append(&delivery, body, &(struct delivery_rules){.max_bytes = KIB}, line);
    delivery_clear(&delivery);
    if (example->envelope[0] == '{') {
        g_assert_cmpstr(g_strchomp(line->str), ==, requote(arena, example->envelope));
        return;
    }
    g_assert_true(scan_member(span_of_string(line), "quarantine", &cause));
    g_assert_nonnull(strstr(scan_text(cause, arena, NULL), example->envelope));
    g_assert_true(scan_member(span_of_string(line), "payload_text", &cause));
    g_assert_cmpstr(scan_text(cause, arena, NULL), ==, body.data);
}

/* Escaped as JSON, these bytes would be six times as long. */
static void text_too_long_to_escape_goes_as_bytes(void)
{
    size_t length = MESSAGE_MAX_LINE / 6 + 1;
    g_autofree char *body = g_malloc0(length);
    g_autoptr(GString) line = g_string_new(NULL);
    struct delivery delivery;

    delivery_init(&delivery);
    delivery_append(&delivery, (struct span){body, length}, &(struct delivery_rules){0}, line);
    delivery_clear(&delivery);
    g_assert_cmpuint(line->len, <, MESSAGE_MAX_LINE);
    g_assert_true(g_str_has_prefix(line->str, "{\"payload_base64\":\"AAAA"));
}

/* What becomes of a body with these headers, on a broker that gave it the priority 5. */
static char *deliver(const char *headers, const char *body, struct delivery_rules rules)
{
    GString *lines = g_string_new(NULL);
    struct delivery delivery;

    delivery_init(&delivery);
    delivery.message.priority = 5;
    header_split(delivery.headers, requote(delivery.arena, headers), delivery.arena);
    delivery_append(&delivery, span_of(requote(delivery.arena, body)), &rules, lines);
    delivery_clear(&delivery);
    return g_strdelimit(g_string_free(lines, false), "\"", '\'');
}

static void assert_delivers(const char *headers, const char *body, struct delivery_rules rules,
                            const char *part)
{
    g_autofree char *lines = deliver(headers, body, rules);

    if (!strstr(lines, part))
        g_assert_cmpstr(lines, ==, part);
}

static void the_brokers_priority_yields_only_to_the_publishers(void)
{
    struct delivery_rules rules = {0};

    assert_delivers("{'content-type':'" EVENT "'}", "{" ATTRIBUTES "}", rules, "'priority':5");
    assert_delivers("{'inbox-envelope':'{}'}", "1", rules, "'priority':5");
    assert_delivers("{'inbox-envelope':'{\\'priority\\':-3}'}", "1", rules, "'priority':-3");
}

static void rules_decide_what_is_opened(void)
{
    struct delivery_rules exact = {.exact = true, .max_bytes = KIB};
    struct delivery_rules events = {.expects_events = true};

    assert_delivers("{'content-encoding':'gzip'}", GZIPPED_LIST, exact, "'gzip'},'payload_base64'");
    assert_delivers("{'content-type':'" BATCH "'}", "[]", exact, "'payload_base64':'W10='");
    assert_delivers("{'content-encoding':'gzip'}", GZIPPED_LIST,
                    (struct delivery_rules){.max_bytes = 2}, "longer than --max-bytes");
    assert_delivers(NULL, "[{" ATTRIBUTES "}]", events, "{'id':'/s 1'");
    assert_delivers(NULL, "[1]", events, "'payload':[1]");
    assert_delivers("{'correlation-id':'c'}", "1",
                    (struct delivery_rules){.id_header = "correlation-id"}, "{'id':'c'");
}

static void time_spans_are_read_as_litebus_does(void)
{
    static const struct {
        const char *text;
        int64_t ms;
    } spans[] = {
        {"00:05:00", 300000},  {"1:02", 3720000},  {"1.00:00:00.2500000", 86400250},
        {"1:0:0:1", 86401000}, {" 2 ", 172800000}, {"600000000", 60000},
        {"-00:00:01", -1000},
    };
    static const char *const wrong[] = {"", "PT5M", "00:60:00", "24:00:00", "1.5", "40000", NULL};
    int64_t ms;

    for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
        g_assert_true(foreign_parse_timespan(spans[i].text, &ms));
        g_assert_cmpint(ms, ==, spans[i].ms);
    }
    for (const char *const *text = wrong; *text; text++)
        g_assert_false(foreign_parse_timespan(*text, &ms));
}

/* The names of the headers that an envelope is published with. */
static void assert_publishes(const char *envelope, size_t max_headers, const char *expected)
{
    g_autofree char *line = g_strdelimit(g_strdup(envelope), "'", '"');
    struct parcel *parcel = parcel_parse(span_of(line), NULL);
    struct parcel_rules rules = {.max_headers = max_headers, .event_prefix = "ce_"};
    g_autoptr(GArray) headers = parcel_headers(parcel, &rules);
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < headers->len; i++)
        g_string_append_printf(names, "%s ", g_array_index(headers, struct header, i).name);
    parcel_free(parcel);
    g_assert_cmpstr(g_strchomp(names->str), ==, expected);
}

static void a_publisher_sends_no_header_that_misleads(void)
{
    const char *event = "{'id':'a','type':'t','tenant':'x','payload':1,'headers':{" BARE
                        ",'time':'noon','ce_id':'2','Shop':1,'region':'n'}}";

    assert_publishes("{'id':'a','payload':1,'headers':{'content-encoding':'gzip','Tenant-Id':'x'}}",
                     0, "litebus-message-id inbox-envelope");
    assert_publishes("{'id':'a','payload_base64':'H4sI','headers':{'content-encoding':'gzip'}}", 0,
                     "litebus-message-id content-encoding");
    assert_publishes(
        event, 9,
        "ce_specversion ce_id ce_source ce_type ce_region litebus-message-id tenant-id "
        "content-type inbox-envelope");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *path = g_strconcat("/delivery/", examples[i].name, NULL);

        g_test_add_data_func(path, &examples[i], check_example);
    }
    g_test_add_func("/delivery/text-too-long-to-escape-goes-as-bytes",
                    text_too_long_to_escape_goes_as_bytes);
    g_test_add_func("/delivery/the-brokers-priority-yields-only-to-the-publishers",
                    the_brokers_priority_yields_only_to_the_publishers);
    g_test_add_func("/delivery/rules-decide-what-is-opened", rules_decide_what_is_opened);
    g_test_add_func("/delivery/time-spans-are-read-as-litebus-does",
                    time_spans_are_read_as_litebus_does);
    g_test_add_func("/delivery/a-publisher-sends-no-header-that-misleads",
                    a_publisher_sends_no_header_that_misleads);
    return g_test_run();
}
