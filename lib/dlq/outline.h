/*
 * The numbers of a JSON text and where each of them is, so that those of an edited text can be
 * paired with those of the stored one. The cost is linear in the text, however deep it is.
 */
#pragma once

#include "base/span.h"

#include <stdint.h>

/*
 * Ways to say where a number is, from the surest to the loosest. An anchor is a member, such as
 * "sku":"a-17", that each of the two texts has exactly once, so it identifies the object that has
 * it.
 */
enum place_kind {
    PLACE_ANCHORED, /* the path from the nearest object with anchors, even if that object moved */
    PLACE_PATH,     /* the path from the top, through arrays that have kept their lengths */
    PLACE_NAMES,    /* the names in that path, without the positions in arrays */
    PLACE_ANYWHERE,
    PLACES,
};

struct placed_number {
    struct span token;
    uint64_t value;  /* outline_value() of the token */
    uint64_t step;   /* private */
    guint container; /* private */
};

/* Declare it `g_auto(outline_t) outline = {0};`. It borrows the text. */
typedef struct outline {
    GArray *numbers; /* of struct placed_number, in the order of the text */

    /* Private. */
    GArray *containers;
    GArray *members;
} outline_t;

/* A hash of a number token that is the same for all tokens of one double, and for no other. */
uint64_t outline_value(struct span token);

/* Take the next number token off the front of a checked JSON text. False if it has no more. */
bool outline_next_number(struct span *rest, struct span *token);

/* Read a checked JSON text, and keep the numbers whose values are keys of `values`. */
void outline_read(struct outline *outline, struct span json, GHashTable *values);

/* Find the anchors of two outlines. Call this before outline_place(). */
void outline_anchor(struct outline *one, struct outline *other);

/* A hash that two numbers share if they have the same value and the same place of this kind. */
uint64_t outline_place(const struct outline *outline, const struct placed_number *number,
                       enum place_kind place);

void outline_clear(struct outline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outline_t, outline_clear)
