#include "dlq/compare.h"

#include "base/log.h"
#include "dlq/edits.h"
#include "message/envelope.h"

#include <jansson.h>

struct comparison {
    const struct selection *selection;
    struct edits *edits;
    bool warned;
};

/* Format the message's envelope, without the members that tools add. */
static GString *format_envelope(struct message message)
{
    GString *text = g_string_new(NULL);

    message.inbox = NULL;
    message.seq = 0;
    envelope_append(text, &message);
    return text;
}

static json_t *load(const GString *text)
{
    return json_loadb(text->str, text->len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

/*
 * A filter such as jq respells strings and numbers even if it edits nothing, so compare values,
 * with numbers as doubles. JSON that a double cannot hold, such as 1e400, is not compared.
 */
static bool differ(const struct message *one, const struct message *other)
{
    g_autoptr(GString) first = format_envelope(*one);
    g_autoptr(GString) second = format_envelope(*other);
    json_auto_t *first_value = g_string_equal(first, second) ? NULL : load(first);
    json_auto_t *second_value = first_value ? load(second) : NULL;

    return second_value && !json_equal(first_value, second_value);
}

static void compare_letter(struct comparison *run, const struct listing *letter)
{
    const struct edit *edit = edits_find(run->edits, letter);

    /* A line with no id or no payload, such as {seq}, only selects. It is not a whole envelope. */
    if (!edit->message.id || edit->message.payload_kind == PAYLOAD_NONE ||
        !reference_check(&edit->reference, &letter->message, NULL) ||
        !differ(&edit->message, &letter->message))
        return;
    log_about(message_subject(&letter->message), LOG_LEVEL_WARNING, "edit_ignored",
              "stdin:%" G_GINT64_FORMAT
              ": '%s' differs from its dead letter, but without --replace "
              "edits are ignored, and dead letters are retried as they are stored",
              edit->reference.line, letter->message.id);
    run->warned = true;
}

static bool compare_batch(struct comparison *run, GError **error)
{
    g_auto(walk_t) walk = edits_walk(run->edits, run->selection);
    g_autoptr(GError) cause = NULL;

    while (!run->warned && walk_next(&walk, &cause)) {
        for (guint i = 0; i < walk.page.listings->len && !run->warned; i++)
            compare_letter(run, page_at(&walk.page, i));
    }
    edits_drop(run->edits);
    return !cause || error_pass(error, &cause);
}

static bool on_line(void *data, struct span line, const struct reference *reference, GError **error)
{
    struct comparison *run = data;

    if (run->warned)
        return true;
    edits_add(run->edits, line, reference, NULL, NULL); /* an invalid envelope still selects */
    return !edits_are_full(run->edits) || compare_batch(run, error);
}

bool compare_read(struct selection *selection, GError **error)
{
    g_autoptr(edits_t) edits = edits_new();
    struct comparison run = {selection, edits, false};

    return selection_read(selection, on_line, &run, error) && compare_batch(&run, error);
}
