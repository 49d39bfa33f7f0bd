/* No line upsets the reader of receipts, and no name can change a receipt's outcome. */
#include "fuzz.h"

#include "message/receipt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *id = g_utf8_make_valid((const char *)data, (gssize)size);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    enum receipt_outcome written = (enum receipt_outcome)(size % (RECEIPT_REFUSED + 1));
    enum receipt_outcome outcome;

    if (fuzz_explained(receipt_parse(fuzz_span(data, size), &outcome, &error), &error,
                       INBOX_ERROR_DATA))
        g_assert_cmpint(outcome, <=, RECEIPT_REFUSED);
    receipt_append(line, &(struct receipt){id, written, size & 4, id, size & 8 ? id : NULL,
                                           (int64_t)size / 16});
    g_assert_true(strchr(line->str, '\n') == line->str + line->len - 1);
    g_assert_true(receipt_parse(span_of_string(line), &outcome, NULL));
    g_assert_cmpint(outcome, ==, written);
    return 0;
}
