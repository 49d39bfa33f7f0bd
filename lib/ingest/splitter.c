#include "ingest/splitter.h"

#include "base/scan.h"
#include "ingest/decode.h"
#include "ingest/extract.h"
#include "message/identity.h"
#include "message/path.h"

#define ARENA_BLOCK_BYTES (4 * KIB)

/* What the next input is. */
enum next_input {
    NEXT_NONE,
    NEXT_READING, /* the reading itself */
    NEXT_EMPTY,   /* an empty array, for which the source is still owed a receipt */
    NEXT_INPUT,   /* an element that is read in the run's format */
    NEXT_PAYLOAD, /* an element that takes the place of the container's payload */
    NEXT_EVENT,   /* an element of a dead letter's batch of CloudEvents */
};

struct splitter {
    const struct settings *settings;
    struct mapper *mapper;
    char **path; /* of --each, or NULL */

    enum next_input next;
    struct input_reading reading;
    GError *fault;            /* if set, why the reading is to be quarantined */
    GStringChunk *arena;      /* holds the container, and an array decoded from a string */
    struct message container; /* the message whose payload holds the array */
    struct scan scan;
    struct span element;
    int64_t position;       /* the index of `element`, from 0 */
    const char *counted_to; /* origin.line is counted up to here; NULL if lines are not counted */
};

/* A user of jq is likely to write .events[] for .events. */
static char **parse_path(const char *text, GError **error)
{
    g_autofree char *array =
        g_strndup(text, strlen(text) - (*text == '.' && g_str_has_suffix(text, "[]") ? 2 : 0));
    char **path = path_parse(array, error);

    if (!path)
        g_prefix_error(error, "--each: ");
    return path;
}

struct splitter *splitter_new(const struct settings *settings, struct mapper *mapper,
                              GError **error)
{
    char **path = settings->each ? parse_path(settings->each, error) : NULL;
    struct splitter *splitter;

    if (settings->each && !path)
        return NULL;
    splitter = g_new(struct splitter, 1);
    *splitter = (struct splitter){.settings = settings,
                                  .mapper = mapper,
                                  .path = path,
                                  .arena = g_string_chunk_new(ARENA_BLOCK_BYTES)};
    return splitter;
}

void splitter_free(struct splitter *splitter)
{
    g_strfreev(splitter->path);
    g_clear_error(&splitter->fault);
    g_string_chunk_free(splitter->arena);
    g_free(splitter);
}

bool splitter_takes_top_level(const struct splitter *splitter)
{
    return splitter->path && !splitter->path[0];
}

bool splitter_has_more(const struct splitter *splitter)
{
    return splitter->next != NEXT_NONE;
}

bool splitter_is_within_delivery(const struct splitter *splitter)
{
    return splitter->next == NEXT_EVENT ||
           (splitter_has_more(splitter) && splitter->settings->from_source);
}

static void find_next_element(struct splitter *splitter)
{
    if (!scan_next(&splitter->scan, NULL, &splitter->element)) {
        splitter->next = NEXT_NONE;
        return;
    }
    splitter->position++;
    for (; splitter->counted_to && splitter->counted_to < splitter->element.data;
         splitter->counted_to++)
        splitter->reading.origin.line += *splitter->counted_to == '\n';
}

static bool lies_in(struct span part, struct span whole)
{
    return (uintptr_t)part.data - (uintptr_t)whole.data < whole.length;
}

/* False if `array` is not an array. */
static bool open_array(struct splitter *splitter, struct span array, enum next_input kind)
{
    struct span text = splitter->reading.text;

    if (!scan_open(&splitter->scan, array, '['))
        return false;
    splitter->next = kind;
    splitter->position = -1;
    splitter->counted_to = lies_in(array, text) ? text.data : NULL;
    find_next_element(splitter);
    return true;
}

/* Start on the array at the path of --each. `json` must be validated, or be empty. */
static bool open_path(struct splitter *splitter, struct span json, enum next_input kind)
{
    struct span value;

    return json.length && path_follow(splitter->path, json, splitter->arena, &value) &&
           open_array(splitter, path_open_string(value, splitter->arena), kind);
}

/*
 * Whether the decoded message may hold the array. A source's body that does not match --format may
 * still hold an array whose elements do.
 */
static bool is_container(const struct splitter *splitter, const GError *fault)
{
    if (!fault || fault_of(fault) == FAULT_BATCH)
        return true;
    return splitter->settings->from_source && fault_of(fault) == FAULT_NOT_OF_FORMAT &&
           splitter->container.payload_kind != PAYLOAD_NONE;
}

static bool open_payload(struct splitter *splitter, GError **fault)
{
    mapper_decode(splitter->mapper, splitter->reading.text, splitter->arena, &splitter->container,
                  fault);
    if (!is_container(splitter, *fault))
        return false;
    g_clear_error(fault);
    return open_path(splitter, extractor_json_of(&splitter->container), NEXT_PAYLOAD);
}

static bool open_input(struct splitter *splitter)
{
    const struct settings *settings = splitter->settings;
    struct span json;

    return !settings->from_source && settings->format != FORMAT_LINES &&
           scan_value(splitter->reading.text, &json, NULL) && open_path(splitter, json, NEXT_INPUT);
}

/*
 * Whether to report the missing array instead of `fault`. A value that only wraps the array need
 * not be a valid message itself.
 */
static bool lacks_only_the_array(const struct splitter *splitter, const GError *fault)
{
    struct span json;

    if (!fault)
        return true;
    return !splitter->settings->from_source && scan_value(splitter->reading.text, &json, NULL) &&
           (fault_of(fault) == FAULT_NOT_ENVELOPE || fault_of(fault) == FAULT_NOT_OF_FORMAT);
}

/* Find the array of --each: in the payload if the reading is a message, else in the reading. */
static bool open_each(struct splitter *splitter, GError **error)
{
    const struct settings *settings = splitter->settings;
    g_autoptr(GError) fault = NULL;

    if ((int64_t)splitter->reading.text.length > settings->max_bytes)
        return fault_too_long(error, settings->max_bytes);
    /*
     * A raw input is its own payload. Look in the input first, since the payload's copy has lost
     * the line breaks that give each element its line number.
     */
    if (settings->format == FORMAT_RAW && open_input(splitter))
        return true;
    if (open_payload(splitter, &fault) || open_input(splitter))
        return true;
    if (!lacks_only_the_array(splitter, fault))
        return error_pass(error, &fault);
    error_set(error, INBOX_ERROR_DATA, "no array at %s%s", settings->each,
              decode_is_array(&splitter->container) ? " in a payload that is itself an array" : "");
    return fault_label(error, FAULT_NO_ARRAY);
}

void splitter_start(struct splitter *splitter, const struct input_reading *reading)
{
    g_string_chunk_clear(splitter->arena);
    g_clear_error(&splitter->fault);
    splitter->reading = *reading;
    splitter->next = NEXT_READING;
    if (reading->is_cut)
        error_set(&splitter->fault, INBOX_ERROR_DATA, "it may be cut short: its end was not read");
    else if (splitter->path && !reading->is_element)
        open_each(splitter, &splitter->fault);
    if (splitter->next == NEXT_NONE && splitter->settings->from_source)
        splitter->next = NEXT_EMPTY;
}

static const char *keep(GStringChunk *arena, const char *text)
{
    return text ? g_string_chunk_insert(arena, text) : NULL;
}

/* A copy of `message` with its text in `arena`, and this payload. */
static struct message copy_with(const struct message *message, struct span json,
                                GStringChunk *arena)
{
    struct message copy = *message;

    for (const struct message_field *field = message_fields; field->name; field++)
        *message_field(&copy, field) = keep(arena, *message_field(message, field));
    copy.version = keep(arena, message->version);
    copy.headers = keep(arena, message->headers);
    copy.inbox = NULL;
    copy.payload = message_keep_json(arena, json);
    copy.payload_kind = PAYLOAD_JSON;
    return copy;
}

static const char *id_if_it_fits(const struct message *message)
{
    return message->id && strlen(message->id) <= MESSAGE_MAX_ID ? message->id : NULL;
}

/* Describe an input. Call this before quarantining the input, which changes its id. */
static struct input_info describe(const struct message *message, struct origin origin,
                                  const GError *fault)
{
    return (struct input_info){.origin = origin,
                               .claimed_id = id_if_it_fits(message),
                               .fault = fault ? fault_of(fault) : FAULT_OTHER};
}

/* `fault` is NULL if `arrival` holds a valid message. */
static void add_input(struct batch *batch, struct arrival *arrival, struct span input,
                      enum input_format format, struct origin origin, const GError *fault)
{
    struct input_info info = describe(&arrival->message, origin, fault);
    /*
     * The message may outweigh its input: a dead letter's body may have been decompressed, and an
     * event carries its batch's headers.
     */
    size_t bytes = MAX(input.length, message_weight(&arrival->message));

    if (fault && format == FORMAT_LINES)
        quarantine_body(arrival, origin, fault->message, batch->arena);
    else if (fault)
        quarantine_input(arrival, input, format, origin, fault->message, batch->arena);
    batch_add(batch, arrival, info, bytes);
}

static enum input_format format_of_readings(const struct settings *settings)
{
    return settings->from_source ? FORMAT_ENVELOPE : settings->format;
}

/* Treat each event in a dead letter's batch as one delivery, as its transport would have. */
static void add_event(struct splitter *splitter, struct batch *batch, GError **fault)
{
    struct arrival arrival = {.message =
                                  copy_with(&splitter->container, splitter->element, batch->arena)};
    struct span event = arrival.message.payload;

    mapper_read_event(splitter->mapper, event, batch->arena, &arrival.message, fault);
    add_input(batch, &arrival, event, FORMAT_CLOUDEVENTS, (struct origin){0}, *fault);
    find_next_element(splitter);
}

/* Start on a dead letter's batch of CloudEvents. False if the batch is empty. */
static bool open_events(struct splitter *splitter, const struct message *letter)
{
    splitter->container = copy_with(letter, letter->payload, splitter->arena);
    open_array(splitter, splitter->container.payload, NEXT_EVENT);
    return splitter_has_more(splitter);
}

static void add_reading(struct splitter *splitter, struct batch *batch, GError **fault)
{
    const struct input_reading *reading = &splitter->reading;
    struct arrival arrival = {0};

    splitter->next = NEXT_NONE;
    if (splitter->fault) {
        mapper_read_bad(splitter->mapper, reading->text, batch->arena, &arrival.message);
        error_pass(fault, &splitter->fault);
    } else if (!mapper_read(splitter->mapper, reading->text, batch->arena, &arrival.message,
                            fault) &&
               fault_of(*fault) == FAULT_BATCH) {
        g_clear_error(fault);
        if (open_events(splitter, &arrival.message))
            add_event(splitter, batch, fault);
        else
            batch_add_empty(batch, NULL);
        return;
    }
    add_input(batch, &arrival, reading->text, format_of_readings(splitter->settings),
              reading->origin, *fault);
}

static void add_element(struct splitter *splitter, struct batch *batch, GError **fault)
{
    struct arrival arrival = {0};

    mapper_read(splitter->mapper, splitter->element, batch->arena, &arrival.message, fault);
    add_input(batch, &arrival, splitter->element, splitter->settings->format,
              splitter->reading.origin, *fault);
    find_next_element(splitter);
}

/* Join the container's id and the element's index, so that a redelivery gives the same ids. */
static const char *element_id(const struct splitter *splitter, GStringChunk *arena)
{
    char position[24];

    if (!splitter->container.id)
        return NULL;
    g_snprintf(position, sizeof position, "%" G_GINT64_FORMAT, splitter->position);
    return identity_join((const char *[]){splitter->container.id, position, NULL}, arena);
}

static void add_payload(struct splitter *splitter, struct batch *batch, GError **fault)
{
    struct origin origin = splitter->reading.origin;
    struct arrival arrival = {.message =
                                  copy_with(&splitter->container, splitter->element, batch->arena)};
    struct input_info info;

    arrival.message.id = element_id(splitter, batch->arena);
    /* on_conflict applies only to the id that the container came with. */
    arrival.message.drops_conflict = false;
    mapper_read_body(splitter->mapper, batch->arena, &arrival.message, fault);
    info = describe(&arrival.message, origin, *fault);
    if (*fault)
        quarantine_body(&arrival, origin, (*fault)->message, batch->arena);
    find_next_element(splitter);
    info.part = splitter_has_more(splitter) ? PART_NOT_LAST : PART_LAST;
    if (info.part == PART_LAST)
        info.container_id = keep(batch->arena, id_if_it_fits(&splitter->container));
    batch_add(batch, &arrival, info, message_weight(&arrival.message));
}

void splitter_add_next(struct splitter *splitter, struct batch *batch, GError **fault)
{
    switch (splitter->next) {
    case NEXT_READING:
        add_reading(splitter, batch, fault);
        break;
    case NEXT_INPUT:
        add_element(splitter, batch, fault);
        break;
    case NEXT_PAYLOAD:
        add_payload(splitter, batch, fault);
        break;
    case NEXT_EVENT:
        add_event(splitter, batch, fault);
        break;
    default:
        batch_add_empty(batch, keep(batch->arena, id_if_it_fits(&splitter->container)));
        splitter->next = NEXT_NONE;
    }
}
