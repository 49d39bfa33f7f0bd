/* JSON's number tokens, and what a program that holds numbers as doubles makes of them. */
#pragma once

#include "base/span.h"

/* The nearest finite double, as jq takes it. Zero has no sign. */
double number_value(struct span token);

/* Whether the token is a small whole number, which every program writes back unchanged. */
bool number_is_plain(struct span token);

/*
 * Whether the token has so many digits that a double may lose some, and nobody types it by chance.
 */
bool number_is_long(struct span token);

/* Whether a program could have printed the token from a double. None prints 9007199254740993. */
bool number_is_of_double(struct span token);

/* The significant digits: from the first that is not 0 to the last, without the exponent. */
GString *number_digits(struct span token);

static inline bool number_same_token(struct span one, struct span other)
{
    return one.length == other.length && memcmp(one.data, other.data, one.length) == 0;
}

/* Whether two tokens of one double have the same significant digits, as 19.990 and 19.99 do. */
bool number_same_digits(struct span one, struct span other);

/* Whether `edited` differs from `stored`, but only by having passed through a double. */
bool number_is_rounding(struct span edited, struct span stored);
