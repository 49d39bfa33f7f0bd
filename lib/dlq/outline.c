#include "dlq/outline.h"

#include "base/scan.h"
#include "dlq/number.h"

/* An object or an array. An outline's first container is a dummy that encloses the whole text. */
struct container {
    guint parent;
    guint length;     /* of an array; 0 for an object */
    uint64_t step;    /* from the parent: a hash of a name, or a position */
    uint64_t anchors; /* the sum of the hashes of its anchors */
    uint64_t places[PLACES];
};

/* A member whose value is a string or a number, and which may turn out to be an anchor. */
struct anchor_candidate {
    uint64_t hash;
    guint container;
};

struct outline_reader {
    struct outline *outline;
    struct span rest;
    GHashTable *values;
    GStringChunk *arena;
};

/* Combine two hashes. With either argument fixed, the function is one-to-one in the other. */
static uint64_t mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15U + more;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

uint64_t outline_value(struct span token)
{
    double value = number_value(token);
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return mix(1, bits);
}

/* Hash the decoded string and not the token, since jq respells escapes. */
static uint64_t hash_string(struct span token, GStringChunk *arena)
{
    struct span text = {token.data + 1, token.length - 2};
    uint64_t hash = 2;

    if (memchr(text.data, '\\', text.length))
        scan_string(token, arena, &text);
    for (size_t i = 0; i < text.length; i++)
        hash = mix(hash, (unsigned char)text.data[i]);
    return hash;
}

static bool is_separator(char byte)
{
    return scan_is_space(byte) || byte == ',' || byte == ':';
}

/*
 * Take the next bracket, name or scalar. The token is empty at the end. scan_next() is not used,
 * since it would reread nested text at each depth.
 */
static struct span next_token(struct span *rest)
{
    const char *end = rest->data + rest->length;
    const char *at = rest->data;
    const char *start;

    while (at < end && is_separator(*at))
        at++;
    start = at;
    if (at < end && *at == '"') {
        for (at++; *at != '"';)
            at += *at == '\\' ? 2 : 1;
        at++;
    } else if (at < end && strchr("{}[]", *at)) {
        at++;
    } else {
        while (at < end && !is_separator(*at) && *at != '}' && *at != ']')
            at++;
    }
    *rest = span_between(at, end);
    return span_between(start, at);
}

bool outline_next_number(struct span *rest, struct span *token)
{
    do
        *token = next_token(rest);
    while (token->length && !scan_is_number(*token));
    return token->length;
}

static struct container *container_at(const struct outline *outline, guint position)
{
    return &g_array_index(outline->containers, struct container, position);
}

static void add_scalar(struct outline_reader *reader, struct span token, guint container,
                       uint64_t step)
{
    bool is_number = scan_is_number(token);
    bool is_member = container_at(reader->outline, container)->length == 0;
    uint64_t value = is_number ? outline_value(token) : 0;

    if (is_member && (is_number || token.data[0] == '"')) {
        struct anchor_candidate member = {
            mix(step, is_number ? value : hash_string(token, reader->arena)), container};

        g_array_append_val(reader->outline->members, member);
    }
    if (is_number && g_hash_table_contains(reader->values, &value)) {
        struct placed_number number = {token, value, step, container};

        g_array_append_val(reader->outline->numbers, number);
    }
}

/* Read the value that begins with `token`. */
static void add_value(struct outline_reader *reader, struct span token, guint parent, uint64_t step)
{
    struct container container = {.parent = parent, .step = step};
    guint position = reader->outline->containers->len;
    char opener = token.data[0];

    if (opener != '{' && opener != '[') {
        add_scalar(reader, token, parent, step);
        return;
    }
    g_array_append_val(reader->outline->containers, container);
    for (token = next_token(&reader->rest); !strchr("}]", token.data[0]);
         token = next_token(&reader->rest)) {
        if (opener == '[')
            add_value(reader, token, position, container_at(reader->outline, position)->length++);
        else
            add_value(reader, next_token(&reader->rest), position,
                      hash_string(token, reader->arena));
    }
}

void outline_read(struct outline *outline, struct span json, GHashTable *values)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);
    struct outline_reader reader = {outline, json, values, arena};

    outline->numbers = g_array_new(false, false, sizeof(struct placed_number));
    outline->members = g_array_new(false, false, sizeof(struct anchor_candidate));
    outline->containers = g_array_new(false, true, sizeof(struct container));
    g_array_set_size(outline->containers, 1);
    add_value(&reader, next_token(&reader.rest), 0, 0);
}

/* How often each member occurs, by its hash. */
static GHashTable *count_members(const struct outline *outline)
{
    GHashTable *counts = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = 0; i < outline->members->len; i++) {
        uint64_t *hash = &g_array_index(outline->members, struct anchor_candidate, i).hash;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, hash));

        g_hash_table_insert(counts, hash, GUINT_TO_POINTER(count + 1));
    }
    return counts;
}

static uint64_t place_within(const struct container *container, uint64_t step,
                             enum place_kind place)
{
    if (place == PLACE_ANYWHERE || (place == PLACE_NAMES && container->length))
        return container->places[place];
    return mix(mix(container->places[place], container->length), step);
}

static void set_places(struct outline *outline, GHashTable *counts, GHashTable *other_counts)
{
    for (guint i = 0; i < outline->members->len; i++) {
        const struct anchor_candidate *member =
            &g_array_index(outline->members, struct anchor_candidate, i);

        if (GPOINTER_TO_UINT(g_hash_table_lookup(counts, &member->hash)) == 1 &&
            GPOINTER_TO_UINT(g_hash_table_lookup(other_counts, &member->hash)) == 1)
            container_at(outline, member->container)->anchors += member->hash;
    }
    /* A parent comes before its children. */
    for (guint i = 1; i < outline->containers->len; i++) {
        struct container *container = container_at(outline, i);

        for (enum place_kind place = 0; place < PLACES; place++)
            container->places[place] =
                place_within(container_at(outline, container->parent), container->step, place);
        if (container->anchors)
            container->places[PLACE_ANCHORED] = container->anchors;
    }
}

void outline_anchor(struct outline *one, struct outline *other)
{
    g_autoptr(GHashTable) in_one = count_members(one);
    g_autoptr(GHashTable) in_other = count_members(other);

    set_places(one, in_one, in_other);
    set_places(other, in_one, in_other);
}

uint64_t outline_place(const struct outline *outline, const struct placed_number *number,
                       enum place_kind place)
{
    return mix(place_within(container_at(outline, number->container), number->step, place),
               number->value);
}

void outline_clear(struct outline *outline)
{
    g_clear_pointer(&outline->numbers, g_array_unref);
    g_clear_pointer(&outline->containers, g_array_unref);
    g_clear_pointer(&outline->members, g_array_unref);
}
