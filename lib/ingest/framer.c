#include "ingest/framer.h"

#include "base/scan.h"
#include "base/text.h"

#define RECORD_SEPARATOR '\x1e' /* RFC 7464, and jq --seq */
#define CRLF_BYTES 2
#define MAX_TRAILING_BLANKS 64
#define NO_MARGIN INT64_MAX

enum framer_state {
    BETWEEN,    /* between values */
    NESTED,     /* in an object or array */
    SCALAR,     /* in any other value */
    TRAILING,   /* after a value, to see what else is on its line */
    WHOLE_LINE, /* in a line of text, or in a damaged line of JSON */
};

struct stream_position {
    int64_t offset; /* in the stream */
    int64_t line;
    int64_t indent;
    bool line_is_blank; /* so far */
};

struct open_value {
    struct stream_position start;
    /* The last line that could begin a new value; offset 0 if none. */
    struct stream_position fallback;
    int64_t end;
    int64_t margin; /* in a pretty-printed value, lines indented more than this belong to it */
    int64_t depth;
    uint64_t objects; /* a bit for each open bracket, the innermost lowest: set for '{' */
    char last;        /* the last byte that is neither space nor inside a string */
    bool just_opened; /* nothing has followed its first bracket */
    bool in_string;
    bool escaped;
    bool refused;
};

struct framer {
    GString *buffer;
    int64_t base; /* the offset of the buffer's first byte */
    int64_t limit;
    enum framing framing;
    bool paused;
    bool ended;
    enum framer_state state;
    struct stream_position at;
    int64_t furthest;   /* bytes before this offset are being read for the second time */
    int64_t array_line; /* where the array that is being split began, or 0 */
    bool wants_comma;   /* in the array being split, an element came last */
    struct open_value value;
};

struct framer *framer_new(int64_t limit, enum framing framing)
{
    struct framer *framer = g_new(struct framer, 1);

    *framer = (struct framer){
        .buffer = g_string_new(NULL),
        .limit = limit,
        .framing = framing,
        .at = {.line = 1, .line_is_blank = true},
    };
    return framer;
}

void framer_free(struct framer *framer)
{
    g_string_free(framer->buffer, true);
    g_free(framer);
}

static const char *byte_at(const struct framer *framer, int64_t offset)
{
    return framer->buffer->str + (offset - framer->base);
}

static int64_t bytes_ahead(const struct framer *framer)
{
    return framer->base + (int64_t)framer->buffer->len - framer->at.offset;
}

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool can_fall_back(const struct framer *framer)
{
    int64_t offset = framer->value.fallback.offset;

    return framer->state == NESTED && offset &&
           framer->at.offset - offset <= framer->limit + CRLF_BYTES;
}

/* The current value reaches at least this far. */
static int64_t earliest_end(const struct framer *framer)
{
    if (framer->state == TRAILING)
        return framer->value.end;
    return can_fall_back(framer) ? framer->value.fallback.offset : framer->at.offset;
}

void framer_feed(struct framer *framer, struct span chunk)
{
    int64_t needed = framer->at.offset;

    if (framer->state != BETWEEN && !framer->value.refused)
        needed = framer->value.start.offset;
    else if (can_fall_back(framer))
        needed = framer->value.fallback.offset;
    g_string_erase(framer->buffer, 0, needed - framer->base);
    framer->base = needed;
    span_append_sparingly(framer->buffer, chunk);
    framer->paused = false;
}

void framer_pause(struct framer *framer)
{
    framer->paused = true;
}

void framer_end(struct framer *framer)
{
    framer->ended = true;
}

/* Each of the steps below looks at one byte, and returns true if the value ends before it. */

static void step_string(struct open_value *value, char byte)
{
    value->in_string = byte != '\n' && (value->escaped || byte != '"');
    value->escaped = !value->escaped && byte == '\\';
}

static bool takes_scalars(const struct framer *framer)
{
    return framer->framing != FRAMING_ENVELOPES;
}

static void open_array(struct framer *framer, int64_t line)
{
    framer->array_line = line;
    framer->wants_comma = false;
    framer->state = BETWEEN;
}

static void open_value(struct framer *framer, char byte)
{
    bool nests = byte == '{' || byte == '[';

    framer->value = (struct open_value){
        .start = framer->at,
        .margin = NO_MARGIN,
        .depth = 1,
        .objects = byte == '{',
        .last = byte,
        .just_opened = true,
        .in_string = byte == '"',
    };
    if (nests)
        framer->state = NESTED;
    else
        framer->state = takes_scalars(framer) || framer->array_line ? SCALAR : WHOLE_LINE;
    framer->wants_comma = true;
}

/*
 * Between values, true means that the array being split was never closed: a line begins another
 * top-level array.
 */
static bool step_between(struct framer *framer, char byte)
{
    bool is_array = byte == '[' && framer->framing == FRAMING_ELEMENTS;

    if (scan_is_space(byte) || byte == RECORD_SEPARATOR)
        return false;
    if (is_array && framer->array_line && framer->wants_comma && framer->at.line_is_blank &&
        !framer->at.indent)
        return true;
    if (is_array && !framer->array_line)
        open_array(framer, framer->at.line);
    else if (framer->array_line && byte == ',')
        framer->wants_comma = false;
    else if (framer->array_line && byte == ']')
        framer->array_line = 0;
    else
        open_value(framer, byte);
    return false;
}

static bool step_between_lines(struct framer *framer, char byte)
{
    if (byte != '\n') {
        framer->value = (struct open_value){.start = framer->at};
        framer->state = WHOLE_LINE;
    }
    return false;
}

static bool is_within_limit(const struct framer *framer)
{
    return framer->at.offset - framer->value.start.offset <= framer->limit;
}

static bool opens_envelopes(const struct framer *framer, char byte)
{
    return framer->value.just_opened && framer->value.last == '[' &&
           framer->framing == FRAMING_ENVELOPES && !framer->array_line &&
           (byte == '{' || byte == ']') && is_within_limit(framer);
}

/* Whether the grammar lets a name or a value that begins with `byte` come next. */
static bool may_follow(const struct open_value *value, char byte)
{
    if (value->last == ':')
        return true;
    return is_one_of(value->last, "{[,") && (byte == '"' || !(value->objects & 1));
}

static void follow_brackets(struct framer *framer, char byte)
{
    struct open_value *value = &framer->value;

    value->last = byte;
    value->just_opened = false;
    if (byte == '"') {
        value->in_string = true;
    } else if (byte == '{' || byte == '[') {
        value->objects = value->objects << 1 | (byte == '{');
        value->depth++;
    } else if (byte == '}' || byte == ']') {
        value->objects >>= 1;
        if (--value->depth == 0) {
            value->end = framer->at.offset + 1;
            framer->state = TRAILING;
        }
    }
}

static bool step_nested(struct framer *framer, char byte)
{
    struct open_value *value = &framer->value;

    if (value->in_string) {
        step_string(value, byte);
        return byte == '\n' && value->margin == NO_MARGIN;
    }
    if (scan_is_space(byte)) {
        if (byte == '\n' && value->just_opened)
            value->margin = value->start.indent;
        return false;
    }
    if (opens_envelopes(framer, byte)) {
        open_array(framer, value->start.line);
        return step_between(framer, byte);
    }
    if (framer->at.line_is_blank && framer->at.indent <= value->margin &&
        !is_one_of(byte, "}],:")) {
        if (!may_follow(value, byte))
            return true;
        if (framer->at.offset >= framer->furthest)
            value->fallback = framer->at;
    }
    follow_brackets(framer, byte);
    return false;
}

static bool scalar_is_valid(const struct framer *framer)
{
    struct span token;

    return is_within_limit(framer) &&
           scan_value(span_between(byte_at(framer, framer->value.start.offset),
                                   byte_at(framer, framer->at.offset)),
                      &token, NULL);
}

static bool step_scalar(struct framer *framer, char byte)
{
    if (byte == '\n')
        return true;
    if (framer->value.in_string) {
        step_string(&framer->value, byte);
    } else if (byte == '"') {
        framer->value.in_string = true;
    } else if (framer->array_line) {
        return byte == ',' || byte == ']';
    } else if (scan_is_space(byte)) {
        framer->value.end = framer->at.offset;
        framer->state = scalar_is_valid(framer) ? TRAILING : WHOLE_LINE;
    }
    return false;
}

/* A value followed by rubbish is a piece of a damaged line, and must not pass for a message. */
static bool step_trailing(struct framer *framer, char byte)
{
    if (framer->array_line || is_one_of(byte, "\n{[") || byte == BYTE_ORDER_MARK[0] ||
        byte == RECORD_SEPARATOR || (takes_scalars(framer) && is_one_of(byte, "\"-0123456789tfn")))
        return true;
    if (scan_is_space(byte))
        return framer->at.offset - framer->value.end > MAX_TRAILING_BLANKS;
    framer->state = WHOLE_LINE;
    return false;
}

static bool step(struct framer *framer, char byte)
{
    switch (framer->state) {
    case BETWEEN:
        return framer->framing == FRAMING_LINES ? step_between_lines(framer, byte)
                                                : step_between(framer, byte);
    case NESTED:
        return step_nested(framer, byte);
    case SCALAR:
        return step_scalar(framer, byte);
    case TRAILING:
        return step_trailing(framer, byte);
    default:
        return byte == '\n';
    }
}

static void advance(struct stream_position *place, char byte)
{
    if (byte == '\n') {
        *place = (struct stream_position){place->offset, place->line + 1, 0, true};
    } else if (place->line_is_blank) {
        place->line_is_blank = byte == ' ' || byte == '\t';
        place->indent += place->line_is_blank;
    }
    place->offset++;
}

/* A fast path: most bytes are inside strings, and do not change the state. */
static void skip_plain_text(struct framer *framer)
{
    const char *start = byte_at(framer, framer->at.offset);
    const char *end = framer->buffer->str + framer->buffer->len;
    const char *at = start;

    while (at < end && *at != '"' && *at != '\\' && *at != '\n')
        at++;
    framer->at.offset += at - start;
}

/* Read on until the current value, or the next one, ends. False if that takes more bytes. */
static bool find_end(struct framer *framer)
{
    while (bytes_ahead(framer) > 0) {
        const char *at = byte_at(framer, framer->at.offset);

        if (framer->state == BETWEEN && *at == BYTE_ORDER_MARK[0]) {
            if (bytes_ahead(framer) < (int64_t)strlen(BYTE_ORDER_MARK) && !framer->ended)
                return false;
            if (g_str_has_prefix(at, BYTE_ORDER_MARK)) {
                framer->at.offset += (int64_t)strlen(BYTE_ORDER_MARK);
                continue;
            }
        }
        if (step(framer, *at))
            return true;
        advance(&framer->at, *at);
        if (framer->value.in_string && !framer->value.escaped)
            skip_plain_text(framer);
    }
    return framer->state != BETWEEN &&
           (framer->ended || (framer->paused && framer->state == TRAILING));
}

/* Whether a value that ends here is too long, even if its last bytes are a line break. */
static bool is_surely_too_long(const struct framer *framer, int64_t end)
{
    return end - framer->value.start.offset > framer->limit + CRLF_BYTES;
}

/* Trim the space around a value. A line of text keeps its spaces, and loses only a final CR. */
static struct span trim(const struct framer *framer, struct span text)
{
    struct span trimmed = scan_trim(text);

    if (framer->framing != FRAMING_LINES || !trimmed.length)
        return trimmed;
    return (struct span){text.data, text.length - (text.data[text.length - 1] == '\r')};
}

/* End the current value. False if it needs no frame, being blank or refused already. */
static bool close_value(struct framer *framer, struct frame *frame)
{
    struct open_value *value = &framer->value;
    int64_t end = earliest_end(framer);

    *frame = (struct frame){.kind = FRAME_TOO_LONG,
                            .line = value->start.line,
                            .is_element = framer->array_line != 0,
                            .is_open = framer->state != TRAILING && bytes_ahead(framer) == 0};
    if (!is_surely_too_long(framer, end)) {
        frame->text =
            trim(framer, span_between(byte_at(framer, value->start.offset), byte_at(framer, end)));
        if ((int64_t)frame->text.length <= framer->limit)
            frame->kind = FRAME_VALUE;
    }
    if (can_fall_back(framer)) {
        framer->furthest = framer->at.offset;
        framer->at = value->fallback;
    }
    framer->state = BETWEEN;
    value->in_string = false;
    return !value->refused && (frame->kind != FRAME_VALUE || frame->text.length);
}

static bool abandon_array(struct framer *framer, struct frame *frame)
{
    *frame = (struct frame){.kind = FRAME_OPEN_ARRAY, .line = framer->array_line};
    framer->array_line = 0;
    return true;
}

bool framer_next(struct framer *framer, struct frame *frame)
{
    while (find_end(framer)) {
        if (framer->state == BETWEEN)
            return abandon_array(framer, frame);
        if (close_value(framer, frame))
            return true;
    }
    if (framer->state != BETWEEN && !framer->value.refused &&
        is_surely_too_long(framer, earliest_end(framer))) {
        framer->value.refused = true;
        *frame = (struct frame){.kind = FRAME_TOO_LONG, .line = framer->value.start.line};
        return true;
    }
    return framer->ended && framer->array_line && abandon_array(framer, frame);
}
