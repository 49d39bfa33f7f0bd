#include "message/receipt.h"

#include "base/scan.h"
#include "base/text.h"

static const char *const outcomes[] = {"accepted", "duplicate", "quarantined", "refused"};

void receipt_append(GString *out, const struct receipt *receipt)
{
    g_string_append(out, "{\"id\":");
    if (receipt->id)
        text_append_json(out, span_of(receipt->id));
    else
        g_string_append(out, "null");
    g_string_append(out, ",\"outcome\":\"");
    g_string_append(out, outcomes[receipt->outcome]);
    g_string_append(out, receipt->is_conflict ? "\",\"conflict\":true" : "\"");
    text_append_json(g_string_append(out, ",\"inbox\":"), span_of(receipt->inbox));
    if (receipt->tenant)
        text_append_json(g_string_append(out, ",\"tenant\":"), span_of(receipt->tenant));
    if (receipt->seq)
        text_append_integer(g_string_append(out, ",\"seq\":"), receipt->seq);
    g_string_append(out, "}\n");
}

bool receipt_parse(struct span line, enum receipt_outcome *outcome, GError **error)
{
    struct span object;
    struct span word;

    if (!scan_value(line, &object, error))
        return false;
    if (scan_member(object, "outcome", &word) && word.data[0] == '"') {
        for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
            if (scan_string_is(word, outcomes[i])) {
                *outcome = (enum receipt_outcome)i;
                return true;
            }
        }
    }
    return error_set(error, INBOX_ERROR_DATA, "not a receipt: it has no known outcome");
}
