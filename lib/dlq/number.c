#include "dlq/number.h"

#include <float.h>
#include <math.h>

/* Above this, a double cannot hold every whole number. */
#define TWO_TO_THE_53 9007199254740992.0

/*
 * Some programs print every digit of a large whole double. Up to this many digits are recognised.
 */
#define MOST_DIGITS 40

static double parse(struct span token)
{
    g_autofree char *text = g_strndup(token.data, token.length);

    return g_ascii_strtod(text, NULL);
}

double number_value(struct span token)
{
    double value = parse(token);

    return value == 0 ? 0 : CLAMP(value, -DBL_MAX, DBL_MAX);
}

static bool has_any(struct span token, const char *bytes)
{
    for (; *bytes; bytes++) {
        if (memchr(token.data, *bytes, token.length))
            return true;
    }
    return false;
}

bool number_is_plain(struct span token)
{
    return token.length <= DBL_DIG && !has_any(token, ".eE") && !span_is(token, "-0");
}

/* The token without its exponent. */
static struct span mantissa_of(struct span token)
{
    size_t length = 0;

    while (length < token.length && g_ascii_tolower(token.data[length]) != 'e')
        length++;
    return (struct span){token.data, length};
}

GString *number_digits(struct span token)
{
    struct span mantissa = mantissa_of(token);
    GString *digits = g_string_new(NULL);
    size_t length = 0;

    for (size_t i = 0; i < mantissa.length; i++) {
        char digit = mantissa.data[i];

        if (g_ascii_isdigit(digit) && (digit != '0' || digits->len))
            g_string_append_c(digits, digit);
        if (digit >= '1' && digit <= '9')
            length = digits->len;
    }
    return g_string_truncate(digits, length);
}

bool number_is_long(struct span token)
{
    g_autoptr(GString) digits = number_digits(token);

    return digits->len > DBL_DIG || fabs(number_value(token)) >= TWO_TO_THE_53;
}

bool number_same_digits(struct span one, struct span other)
{
    g_autoptr(GString) first = number_digits(one);
    g_autoptr(GString) second = number_digits(other);

    return g_string_equal(first, second);
}

bool number_is_of_double(struct span token)
{
    g_autoptr(GString) digits = number_digits(token);
    double value = parse(token);
    char format[16];
    char printed[2 * MOST_DIGITS];

    if (value == 0 || isinf(value))
        return digits->len == 0;
    g_snprintf(format, sizeof format, "%%.%de",
               (digits->len <= DBL_DECIMAL_DIG ? (int)digits->len : MOST_DIGITS) - 1);
    g_ascii_formatd(printed, sizeof printed, format, value);
    /* At a power of two, the shortest form of a double may not be the nearest of its length. */
    return number_same_digits(token, span_of(printed)) || parse(span_of(printed)) != value;
}

/*
 * Whether trailing zeros show that a person typed `edited`. No program pads a fraction with zeros,
 * except that Python ends a whole float with ".0".
 */
static bool is_padded(struct span edited, struct span stored)
{
    struct span mantissa = mantissa_of(edited);
    const char *last = mantissa.data + mantissa.length - 1;

    return has_any(mantissa, ".") && *last == '0' && !(last[-1] == '.' && has_any(stored, ".eE"));
}

bool number_is_rounding(struct span edited, struct span stored)
{
    return !number_same_token(edited, stored) && !number_is_plain(stored) &&
           number_value(edited) == number_value(stored) && !is_padded(edited, stored) &&
           number_is_of_double(edited);
}
