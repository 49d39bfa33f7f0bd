#include "dlq/rounding.h"

#include "dlq/number.h"
#include "dlq/outline.h"

#define TOKEN_WIDTH 60

/* The stored tokens that parse to the same double. Plain ones (number_is_plain()) are left out. */
struct stored_value {
    uint64_t hash;
    struct span token;       /* the first such token */
    GString *digits;         /* the significant digits of `token` */
    struct span other_token; /* a token with other digits, if there is any */
    bool survived; /* the editor kept a token that a double would change, so it does not round */
};

/* The unpaired numbers that have the same value and the same place. */
struct number_group {
    uint64_t place;
    guint edited;
    guint stored;
    guint top;  /* the top of a stack of the stored numbers; see `below` */
    bool mixed; /* the stored tokens differ */
};

struct pairing {
    GHashTable *values;
    struct outline *stored;
    struct outline *edited;
    bool *taken;           /* for each stored number: it is paired */
    guint *below;          /* for each stored number: the next in its group's stack */
    struct span *partners; /* for each edited number: its stored token, once it is paired */
};

static const struct placed_number *number_at(const struct outline *outline, guint position)
{
    return &g_array_index(outline->numbers, struct placed_number, position);
}

static void free_value(void *value)
{
    g_string_free(((struct stored_value *)value)->digits, true);
    g_free(value);
}

static bool has_digits_of(struct span token, const struct stored_value *value)
{
    g_autoptr(GString) digits = number_digits(token);

    return g_string_equal(digits, value->digits);
}

static void add_value(GHashTable *values, struct span token)
{
    uint64_t hash = outline_value(token);
    struct stored_value *value = g_hash_table_lookup(values, &hash);

    if (!value) {
        value = g_new(struct stored_value, 1);
        *value =
            (struct stored_value){.hash = hash, .token = token, .digits = number_digits(token)};
        g_hash_table_add(values, value);
    } else if (!has_digits_of(token, value)) {
        value->other_token = token;
    }
}

static void add_values(GHashTable *values, struct span json)
{
    struct span token;

    while (json.length && outline_next_number(&json, &token)) {
        if (!number_is_plain(token))
            add_value(values, token);
    }
}

static struct number_group *find_group(GHashTable *groups, const struct outline *outline,
                                       guint position, enum place_kind place)
{
    uint64_t hash = outline_place(outline, number_at(outline, position), place);
    struct number_group *group = g_hash_table_lookup(groups, &hash);

    if (!group) {
        group = g_memdup2(&(struct number_group){.place = hash}, sizeof *group);
        g_hash_table_add(groups, group);
    }
    return group;
}

static void push_stored(struct pairing *pairing, struct number_group *group, guint position)
{
    group->mixed |=
        group->stored && !number_same_token(number_at(pairing->stored, position)->token,
                                            number_at(pairing->stored, group->top)->token);
    pairing->below[position] = group->top;
    group->top = position;
    group->stored++;
}

static void pair_with_top(struct pairing *pairing, struct number_group *group, guint position)
{
    pairing->partners[position] = number_at(pairing->stored, group->top)->token;
    pairing->taken[group->top] = true;
    group->top = pairing->below[group->top];
    group->stored--;
    group->edited--;
}

/*
 * Whether a place of this kind identifies one number. Only a repeated member name puts several
 * numbers there, and editors keep the last of them.
 */
static bool is_exact(enum place_kind place)
{
    return place == PLACE_ANCHORED || place == PLACE_PATH;
}

/* The elements of an array are paired in their order, if none was added or removed. */
static bool can_pair(const struct number_group *group, enum place_kind place)
{
    return group->stored && (is_exact(place) || !group->mixed ||
                             (place == PLACE_NAMES && group->stored == group->edited));
}

static void pair_at(struct pairing *pairing, enum place_kind place)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    guint stored = pairing->stored->numbers->len;
    guint edited = pairing->edited->numbers->len;

    for (guint n = 0; n < stored; n++) {
        guint i = is_exact(place) ? n : stored - 1 - n;

        if (!pairing->taken[i])
            push_stored(pairing, find_group(groups, pairing->stored, i, place), i);
    }
    for (guint i = 0; i < edited; i++) {
        if (!pairing->partners[i].data)
            find_group(groups, pairing->edited, i, place)->edited++;
    }
    for (guint n = 0; n < edited; n++) {
        guint i = is_exact(place) ? edited - 1 - n : n;
        struct number_group *group =
            pairing->partners[i].data ? NULL : find_group(groups, pairing->edited, i, place);

        if (group && can_pair(group, place))
            pair_with_top(pairing, group, i);
    }
}

static void note_survivors(const struct pairing *pairing)
{
    for (guint i = 0; i < pairing->edited->numbers->len; i++) {
        const struct placed_number *number = number_at(pairing->edited, i);
        struct stored_value *value = g_hash_table_lookup(pairing->values, &number->value);

        value->survived |= number_same_token(number->token, pairing->partners[i]) &&
                           !number_is_of_double(number->token);
    }
}

static int width(struct span token)
{
    return (int)MIN(token.length, TOKEN_WIDTH);
}

/*
 * An edited number that is still unpaired was added by the edit. If it is long, its match with a
 * stored number is no coincidence, so pair it as a copy of that number.
 */
static bool pair_copies(struct pairing *pairing, GError **error)
{
    for (guint i = 0; i < pairing->edited->numbers->len; i++) {
        const struct placed_number *number = number_at(pairing->edited, i);
        const struct stored_value *value = g_hash_table_lookup(pairing->values, &number->value);

        if (pairing->partners[i].data || value->survived || !number_is_long(number->token) ||
            !number_is_of_double(number->token))
            continue;
        if (value->other_token.data)
            return error_set(error, INBOX_ERROR_DATA,
                             "%.*s may be the stored %.*s or %.*s, rounded to a double, and its "
                             "position does not show which",
                             width(number->token), number->token.data, width(value->token),
                             value->token.data, width(value->other_token), value->other_token.data);
        if (!has_digits_of(number->token, value))
            pairing->partners[i] = value->token;
    }
    return true;
}

static void restore(const struct pairing *pairing, struct span edited, GString *out,
                    struct rounding *rounding)
{
    const char *copied = edited.data;
    bool value_changed = false;

    for (guint i = 0; i < pairing->edited->numbers->len; i++) {
        struct span token = number_at(pairing->edited, i)->token;
        struct span partner = pairing->partners[i];

        if (!partner.data || !number_is_rounding(token, partner))
            continue;
        span_append(out, span_between(copied, token.data));
        span_append(out, partner);
        copied = token.data + token.length;
        if (!rounding->count++ || (!value_changed && !number_same_digits(token, partner))) {
            value_changed = !number_same_digits(token, partner);
            rounding->stored = partner;
            rounding->edited = token;
        }
    }
    if (rounding->count)
        span_append(out, span_between(copied, edited.data + edited.length));
}

bool rounding_undo(struct span edited, struct span stored, struct span spare, GString *out,
                   struct rounding *rounding, GError **error)
{
    g_autoptr(GHashTable) values =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, free_value, NULL);
    g_auto(outline_t) before = {0};
    g_auto(outline_t) after = {0};
    g_autofree bool *taken = NULL;
    g_autofree guint *below = NULL;
    g_autofree struct span *partners = NULL;
    struct pairing pairing;

    *rounding = (struct rounding){0};
    add_values(values, stored);
    add_values(values, spare);
    if (g_hash_table_size(values) == 0)
        return true;
    outline_read(&before, stored, values);
    outline_read(&after, edited, values);
    outline_anchor(&before, &after);
    taken = g_new0(bool, before.numbers->len);
    below = g_new0(guint, before.numbers->len);
    partners = g_new0(struct span, after.numbers->len);
    pairing = (struct pairing){values, &before, &after, taken, below, partners};
    for (enum place_kind place = 0; place < PLACES; place++)
        pair_at(&pairing, place);
    note_survivors(&pairing);
    if (!pair_copies(&pairing, error))
        return false;
    restore(&pairing, edited, out, rounding);
    return true;
}
