#include "select/reference.h"

#include "base/scan.h"

#define NO_ENVELOPE "not an envelope, which is a JSON object on one line (jq needs -c)"

enum reference_member {
    SEQ,
    INBOX,
    TENANT,
    ID,
    ACCEPTED_AT,
    OUTCOME,
    CONFLICT,
    MEMBERS,
};

static const char *const names[MEMBERS] = {"seq",         "inbox",   "tenant",  "id",
                                           "accepted_at", "outcome", "conflict"};

static bool find_tokens(struct span line, struct span tokens[MEMBERS], GError **error)
{
    struct scan scan;
    struct span name;
    struct span value;

    if (!scan_open(&scan, line, '{'))
        return error_set(error, INBOX_ERROR_DATA, NO_ENVELOPE);
    while (scan_next(&scan, &name, &value)) {
        for (enum reference_member member = 0; member < MEMBERS; member++) {
            if (scan_string_is(name, names[member]))
                tokens[member] = value;
        }
    }
    if (scan_finish(&scan, error))
        return true;
    g_prefix_error(error, NO_ENVELOPE ": ");
    return false;
}

/* As in any envelope, null and the empty string are an absent member. */
static bool read_text(const struct span tokens[MEMBERS], enum reference_member member,
                      GStringChunk *arena, const char **text, GError **error)
{
    struct span token = tokens[member];

    if (!token.data || span_is(token, "null") || span_is(token, "\"\""))
        return true;
    *text = scan_text(token, arena, error);
    if (!*text)
        g_prefix_error(error, "%s ", names[member]);
    return *text;
}

static bool read_time(const char *text, int64_t *us, GError **error)
{
    if (!text || time_parse(text, us, error))
        return true;
    g_prefix_error(error, "%s is ", names[ACCEPTED_AT]);
    return false;
}

static bool read_seq(const char *text, int64_t *seq, GError **error)
{
    if (!text)
        return error_set(
            error, INBOX_ERROR_DATA,
            "no seq; keep the seq member of the listed envelope, since it identifies the message");
    return g_ascii_string_to_signed(text, 10, 1, G_MAXINT64 - 1, seq, NULL) ||
           error_set(error, INBOX_ERROR_DATA,
                     "seq is '%.40s', and must be a whole number above 0, as it was listed", text);
}

/*
 * The receipt for a conflict or for invalid input has the input's id and tenant, which may not be
 * the dead letter's. So ignore them.
 */
static void forget_claims(struct span tokens[MEMBERS])
{
    if (span_is(tokens[OUTCOME], "\"quarantined\"") || span_is(tokens[CONFLICT], "true"))
        tokens[ID] = tokens[TENANT] = (struct span){0};
}

bool reference_parse(struct span line, GStringChunk *arena, struct reference *reference,
                     GError **error)
{
    struct span tokens[MEMBERS] = {0};
    const char *seq = NULL;
    const char *accepted_at = NULL;

    *reference = (struct reference){0};
    if (!find_tokens(line, tokens, error))
        return false;
    forget_claims(tokens);
    return read_text(tokens, SEQ, arena, &seq, error) && read_seq(seq, &reference->seq, error) &&
           read_text(tokens, INBOX, arena, &reference->inbox, error) &&
           read_text(tokens, TENANT, arena, &reference->tenant, error) &&
           read_text(tokens, ID, arena, &reference->id, error) &&
           read_text(tokens, ACCEPTED_AT, arena, &accepted_at, error) &&
           read_time(accepted_at, &reference->accepted_at_us, error);
}

bool reference_is_foreign(const struct reference *reference, const char *inbox)
{
    return inbox && reference->inbox && !g_str_equal(reference->inbox, inbox);
}

bool reference_is_bare(const struct reference *reference)
{
    return !reference->id && !reference->accepted_at_us;
}

static bool agrees(const struct reference *reference, enum reference_member member,
                   const char *given, const char *stored, GError **error)
{
    return !given || g_strcmp0(given, stored) == 0 ||
           error_set(error, INBOX_ERROR_DATA,
                     "seq %" G_GINT64_FORMAT " is another message in this database: its %s is "
                     "'%s', and not '%.1024s'. The line was listed from another database, or "
                     "that member was edited",
                     reference->seq, names[member], stored ? stored : "", given);
}

static bool time_agrees(const struct reference *reference, int64_t stored_us, GError **error)
{
    g_autoptr(GString) given = NULL;
    g_autoptr(GString) stored = NULL;

    if (!reference->accepted_at_us || reference->accepted_at_us == stored_us)
        return true;
    given = g_string_new(NULL);
    stored = g_string_new(NULL);
    time_append(given, reference->accepted_at_us);
    time_append(stored, stored_us);
    return agrees(reference, ACCEPTED_AT, given->str, stored->str, error);
}

bool reference_check(const struct reference *reference, const struct message *stored,
                     GError **error)
{
    return agrees(reference, ID, reference->id, stored->id, error) &&
           agrees(reference, TENANT, reference->tenant, stored->tenant, error) &&
           agrees(reference, INBOX, reference->inbox, stored->inbox, error) &&
           time_agrees(reference, stored->accepted_at_us, error);
}
