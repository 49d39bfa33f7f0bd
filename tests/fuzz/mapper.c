/*
 * Any input, in any format, becomes what the store can take: messages or letters. A source is owed
 * one receipt for it. The first two bytes choose the options.
 */
#include "fuzz.h"

#include "base/scan.h"
#include "ingest/advice.h"
#include "ingest/splitter.h"
#include "message/envelope.h"

static struct settings choose_settings(uint8_t bits, GPtrArray *id_from)
{
    bool has_headers = (bits & 7) != FORMAT_RAW;

    g_ptr_array_add(id_from, ".id");
    if (bits & 128)
        g_ptr_array_add(id_from, has_headers ? "header:Retries" : ".n");
    return (struct settings){
        .inbox = "default",
        .max_bytes = 2000,
        .format = (enum input_format)(bits & 3),
        .from_source = bits & 4,
        .missing_id = bits & 8 ? MISSING_ID_HASH : MISSING_ID_REJECT,
        .id_from = bits & 16 ? id_from : NULL,
        .key_from = bits & 32 ? "/a/0" : NULL,
        .payload_from = bits & 64 ? ".data" : NULL,
    };
}

static void choose_more_settings(struct settings *settings, uint8_t bits, GPtrArray *headers)
{
    static const char *const arrays[] = {NULL, NULL, ".", ".data"};

    g_ptr_array_add(headers, "retries=0");
    g_ptr_array_add(headers, "H=\"");
    settings->each = arrays[bits & 3];
    settings->headers = bits & 4 ? headers : NULL;
    settings->id = bits & 8 && settings->missing_id == MISSING_ID_REJECT ? "given" : NULL;
    settings->key = bits & 8 ? "given" : NULL;
    if (bits & 16 && !settings->from_source) {
        settings->format = FORMAT_LINES;
        settings->headers = headers;
    }
    if (bits & 32)
        settings->type_from = ".";
}

static void check_storable(const struct arrival *arrival)
{
    g_autoptr(GString) line = g_string_new(NULL);
    struct scan scan;
    struct span name;
    struct span value;

    g_assert_true(message_check(&arrival->message, NULL));
    g_assert_true(!arrival->fault || g_utf8_validate(arrival->fault, -1, NULL));
    envelope_append(line, &arrival->message);
    for (scan_open(&scan, span_of_string(line), '{'); scan_next(&scan, &name, &value);)
        g_assert_null(memchr(value.data, '\n', value.length));
    g_assert_true(scan_finish(&scan, NULL));
}

static void add_all(const struct settings *settings, const struct input_reading *reading,
                    struct mapper *mapper, struct batch *batch)
{
    struct splitter *splitter = splitter_new(settings, mapper, NULL);

    for (splitter_start(splitter, reading); splitter_has_more(splitter);) {
        g_autoptr(GError) fault = NULL;
        size_t length = batch_length(batch);
        const struct arrival *arrival;

        splitter_add_next(splitter, batch, &fault);
        g_assert_cmpuint(batch_length(batch), ==, length + 1);
        arrival = batch_arrival(batch, length);
        g_assert_true(!fault == !arrival->fault);
        if (fault) {
            g_free(advice_cure(settings, fault_of(fault), &arrival->message));
            g_free(advice_pipeline(settings, fault_of(fault), &arrival->message));
        }
    }
    splitter_free(splitter);
}

/* The splitter is gone by now, so this also finds text that the batch has only borrowed. */
static void check_batch(const struct settings *settings, const struct batch *batch)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    size_t receipts = 0;

    for (size_t i = 0; i < batch_length(batch); i++) {
        const struct input_info *info = batch_info(batch, i);

        receipts += info->part != PART_NOT_LAST;
        g_assert_true(!info->container_id || strlen(info->container_id) <= MESSAGE_MAX_ID);
        if (info->is_empty)
            continue;
        check_storable(batch_arrival(batch, i));
        batch_append_receipt(printed, batch, i);
    }
    if (settings->from_source && settings->each)
        g_assert_cmpuint(receipts, ==, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) id_from = g_ptr_array_new();
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    struct settings settings;
    struct input_reading reading;
    struct mapper *mapper;
    struct batch *batch;

    if (size < 3)
        return 0;
    settings = choose_settings(data[0], id_from);
    choose_more_settings(&settings, data[1], headers);
    reading = (struct input_reading){.text = fuzz_span(data + 2, size - 2),
                                     .origin = {settings.from_source ? NULL : "file", 1},
                                     .is_element = data[1] & 64 && !settings.from_source,
                                     .is_cut = data[1] & 128 && !settings.from_source};
    mapper = mapper_new(&settings, NULL);
    batch = batch_new(settings.inbox);
    add_all(&settings, &reading, mapper, batch);
    check_batch(&settings, batch);
    batch_free(batch);
    mapper_free(mapper);
    return 0;
}
