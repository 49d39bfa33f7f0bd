#include "ingest/advice.h"

#include "base/scan.h"
#include "ingest/decode.h"
#include "ingest/headers.h"
#include "ingest/quarantine.h"

#define MAX_ADVISED_NAME 100

/* A Celery retry has the id and body of the first try, so by id alone it is a duplicate. */
#define CELERY_ID_OPTIONS " --id-from header:id --id-from header:retries"
#define CELERY_TYPE_OPTION " --type-from header:task"

static void append_option(GString *command, const char *option, const char *value)
{
    g_autofree char *quoted = NULL;

    if (!value)
        return;
    if (!g_regex_match_simple("\\A[-A-Za-z0-9_.:/]+\\z", value, G_REGEX_RAW, 0))
        quoted = g_shell_quote(value);
    g_string_append_printf(command, " %s %s", option, quoted ? quoted : value);
}

static bool is_celery_task(const struct message *letter)
{
    return headers_have(letter, "id") && headers_have(letter, "task") &&
           headers_have(letter, "retries");
}

/*
 * Whether a header's name suggests a unique id. Names such as correlation-id and user-id do not,
 * since many messages share such an id.
 */
static bool names_an_id(const char *name)
{
    return g_regex_match_simple("\\A(?:(?:x[-_])?(?:id|uuid|guid)|[-\\w.]*"
                                "(?:(?:message|msg|event|delivery|webhook|task|job)[-_.]?(?:uu)?id"
                                "|idempotency[-_]?key))\\z",
                                name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* "header:NAME" for the first header that looks like the message's id, or NULL. */
static char *find_id_header(const struct message *letter)
{
    struct scan scan;
    struct span token;
    struct span value;

    if (!letter->headers || !scan_open(&scan, span_of(letter->headers), '{'))
        return NULL;
    while (scan_next(&scan, &token, &value)) {
        g_autofree char *name = g_strndup(token.data + 1, token.length - 2);
        bool is_text = scan_is_number(value) || (value.data[0] == '"' && value.length > 2);

        if (is_text && token.length <= MAX_ADVISED_NAME && names_an_id(name))
            return g_strconcat("header:", name, NULL);
    }
    return NULL;
}

/* Append the options that seem to give this dead letter's id. False if nothing suggests any. */
static bool append_likely_id(GString *command, const struct settings *settings,
                             const struct message *letter)
{
    g_autofree char *header = NULL;

    if (is_celery_task(letter)) {
        g_string_append(command, CELERY_ID_OPTIONS);
        if (!settings->type_from)
            g_string_append(command, CELERY_TYPE_OPTION);
        return true;
    }
    header = find_id_header(letter);
    append_option(command, "--id-from", header);
    return header;
}

/* Advise a hash only for bare payloads: equal bodies from a broker are often different events. */
static const char *cure_for_id(const struct settings *settings, enum input_fault fault,
                               const struct message *letter)
{
    bool is_bare = settings_reads_bare_payloads(settings);

    if (settings->format == FORMAT_LINES && !settings->each)
        return "--id-from . makes each line its own id; use --missing-id hash if lines are long, "
               "or --missing-id random to store equal lines too";
    if (fault == FAULT_NO_ID && is_bare)
        return "take the id from the payload with --id-from PATH, or use --missing-id hash; for a "
               "single message, use --id";
    if (fault == FAULT_NO_ID)
        return "take the id from the payload with --id-from PATH, or from a header with --id-from "
               "header:NAME; or use --missing-id random to store every input as a new message";
    if (is_bare && !settings->each && decode_is_array(letter))
        return "to make a message of each element, use --each .";
    if (settings->each)
        return "check --id-from, whose path starts at each element of --each";
    if (headers_have(letter, QUARANTINE_CLAIMED_ID))
        return "check --id-from, whose path starts at the payload; without that option, the id "
               "that the message came with is used";
    return "check --id-from, whose path starts at the payload";
}

static const char *cure_for_array(const struct settings *settings, const struct message *letter)
{
    if (settings_reads_bare_payloads(settings) && decode_is_array(letter))
        return "to make a message of each top-level element, use --each .; to split an array "
               "inside each element, first pipe the input through jq -c '.[]'";
    return "check --each, whose path must lead to an array";
}

static const char *usual_cure(const struct settings *settings, enum input_fault fault,
                              const struct message *letter)
{
    bool from_source = settings->from_source;

    switch (fault) {
    case FAULT_NOT_JSON:
        return from_source ? "a source must print one JSON envelope per line; see SOURCES in "
                             "inbox-envelope(5)"
                           : "convert the input to JSON, or use --format lines for lines of text";
    case FAULT_NOT_TEXT:
        return "convert the input to UTF-8, as with iconv -f WINDOWS-1252 -t UTF-8";
    case FAULT_NOT_ENVELOPE:
        return from_source ? "a source must print envelopes; see SOURCES in inbox-envelope(5), or "
                             "for bare payloads pipe it into inbox-ingest --raw"
                           : "for bare payloads, use --raw with --id-from PATH; for another kind "
                             "of envelope, use --format";
    case FAULT_NOT_OF_FORMAT:
        return "check --format";
    case FAULT_NO_ID:
    case FAULT_NO_ID_AT_PATH:
        return cure_for_id(settings, fault, letter);
    case FAULT_NO_TEXT_AT_PATH:
        return "check that path, which starts at the payload";
    case FAULT_NO_PAYLOAD_AT_PATH:
        return "check --payload-from, whose path starts at the payload";
    case FAULT_NO_ARRAY:
        return cure_for_array(settings, letter);
    case FAULT_TOO_LONG:
        return settings->format == FORMAT_RAW && !from_source && !settings->each
                   ? "raise --max-bytes, or split an array with --each ."
                   : "raise --max-bytes";
    default:
        return NULL;
    }
}

static bool lacks_id(enum input_fault fault)
{
    return fault == FAULT_NO_ID || fault == FAULT_NO_ID_AT_PATH;
}

static bool lacks_format(const struct settings *settings, enum input_fault fault,
                         const struct message *letter)
{
    return settings->from_source && fault == FAULT_NO_ID && decode_holds_events(letter);
}

char *advice_cure(const struct settings *settings, enum input_fault fault,
                  const struct message *letter)
{
    g_autoptr(GString) options = g_string_new(NULL);

    if (lacks_format(settings, fault, letter))
        return g_strdup("it looks like CloudEvents: use --format cloudevents");
    if (lacks_id(fault) && append_likely_id(options, settings, letter))
        return g_strdup_printf("%s: use%s",
                               is_celery_task(letter) ? "it looks like a Celery task"
                                                      : "a header looks like its id",
                               options->str);
    return g_strdup(usual_cure(settings, fault, letter));
}

/*
 * Append this run's options, with the faulty one replaced. Defaults such as --type are left out,
 * since the dead letter already has their values.
 */
static void append_options(GString *command, const struct settings *settings,
                           enum input_fault fault, const struct message *letter)
{
    static const char *const policies[] = {NULL, "hash", "random"};
    g_autofree char *max_bytes = g_strdup_printf("%dMiB", (int)(MESSAGE_MAX_LINE / MIB));

    /* With any other fault the dead letter holds a single element, so it needs no --each. */
    if (fault == FAULT_NO_ARRAY || fault == FAULT_TOO_LONG)
        append_option(command, "--each", fault == FAULT_NO_ARRAY ? "PATH" : settings->each);
    if (lacks_id(fault) && !lacks_format(settings, fault, letter) &&
        !append_likely_id(command, settings, letter))
        append_option(command, "--id-from", "PATH");
    for (guint i = 0; !lacks_id(fault) && settings->id_from && i < settings->id_from->len; i++)
        append_option(command, "--id-from", settings->id_from->pdata[i]);
    append_option(command, "--missing-id", policies[settings->missing_id]);
    append_option(command, "--type-from", settings->type_from);
    append_option(command, "--tenant-from", settings->tenant_from);
    append_option(command, "--key-from", settings->key_from);
    append_option(command, "--payload-from",
                  fault == FAULT_NO_PAYLOAD_AT_PATH ? "PATH" : settings->payload_from);
    if (fault == FAULT_TOO_LONG || settings->max_bytes > MESSAGE_DEFAULT_MAX_BYTES)
        append_option(command, "--max-bytes", max_bytes);
}

/* The --format with which to ingest the dead letters again, or NULL if they need none. */
static const char *format_for(const struct settings *settings, enum input_fault fault,
                              const struct message *letter)
{
    if (fault == FAULT_NOT_OF_FORMAT)
        return NULL;
    if (settings->format == FORMAT_CLOUDEVENTS || lacks_format(settings, fault, letter))
        return "cloudevents";
    return settings->format == FORMAT_MASSTRANSIT ? "masstransit" : NULL;
}

bool advice_needs_db(const struct settings *settings)
{
    return settings->db && g_strcmp0(settings->db, g_getenv("INBOX_DB")) != 0;
}

/* A connection string may hold a password, so a placeholder stands for it. */
static GString *start_command(const char *words, const struct settings *settings)
{
    GString *command = g_string_new(words);

    append_option(command, "--db", advice_needs_db(settings) ? "DB" : NULL);
    append_option(command, "-i", settings->inbox);
    return command;
}

char *advice_pipeline(const struct settings *settings, enum input_fault fault,
                      const struct message *letter)
{
    /* The --error pattern for each fault. Other dead letters that match it are left unchanged. */
    static const char *const errors[FAULTS] = {
        [FAULT_NOT_OF_FORMAT] = "not a *: ",
        [FAULT_NO_ID] = "no id",
        [FAULT_NO_ID_AT_PATH] = "no id",
        [FAULT_NO_TEXT_AT_PATH] = "the * at ",
        [FAULT_NO_PAYLOAD_AT_PATH] = "no payload at",
        [FAULT_NO_ARRAY] = "no array at",
        [FAULT_TOO_LONG] = "longer than --max-bytes",
    };
    const char *format = format_for(settings, fault, letter);
    g_autoptr(GString) list = start_command("inbox-dlq list", settings);
    g_autoptr(GString) ingest = start_command("inbox-ingest", settings);

    if (!errors[fault])
        return NULL;
    append_option(list, "--reason", "invalid");
    append_option(list, "--error", errors[fault]);
    append_option(ingest, "--format", format);
    append_options(ingest, settings, fault, letter);
    /*
     * On stdin, --format would apply to the listing instead of its payloads, so run the listing as
     * a source. Its stdin is closed, since it does not read receipts.
     */
    if (format)
        return g_strdup_printf("%s -- sh -c '\"$@\" <&-' sh %s", ingest->str, list->str);
    return g_strdup_printf("%s | %s -", list->str, ingest->str);
}
