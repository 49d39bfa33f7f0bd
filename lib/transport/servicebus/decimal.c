#include "transport/servicebus/decimal.h"

#include "transport/delivery.h"

#include <math.h>
#include <string.h>

/* Smaller numbers are written with an exponent. */
#define MOST_DECIMAL_PLACES 40

/* .NET's decimals have up to 28 places, and its AMQP library has long sent a wrong exponent. */
#define DOTNET_PLACES 28
#define DOTNET_EXPONENT_ERROR (-4608)

struct format {
    int bits;
    int exponent_bits;
    int bias;
    size_t most_digits;
};

static const struct format decimal32 = {32, 8, 101, 7};
static const struct format decimal64 = {64, 10, 398, 16};
static const struct format decimal128 = {128, 14, 6176, 34};

/* Bits are counted from the most significant. */
static int read_bits(const guint8 *bytes, int first, int count)
{
    int value = 0;

    for (int i = first; i < first + count; i++)
        value = value << 1 | (bytes[i / 8] >> (7 - i % 8) & 1);
    return value;
}

/* Double a number that is written in decimal digits, and add a bit. */
static void shift_in(GString *digits, int bit)
{
    int carry = bit;

    for (size_t i = digits->len; i-- > 0;) {
        int sum = 2 * (digits->str[i] - '0') + carry;

        digits->str[i] = (char)('0' + sum % 10);
        carry = sum / 10;
    }
    if (carry)
        g_string_prepend_c(digits, '1');
}

static void append_scaled(GString *json, GString *digits, int exponent)
{
    if (exponent > 0 || exponent < -MOST_DECIMAL_PLACES) {
        g_string_append_printf(digits, "e%d", exponent);
    } else if (exponent < 0) {
        while ((int)digits->len <= -exponent)
            g_string_prepend_c(digits, '0');
        g_string_insert_c(digits, (gssize)digits->len + exponent, '.');
    }
    g_string_append(json, digits->str);
}

static void append_finite(GString *json, const guint8 *bytes, const struct format *format)
{
    /*
     * If the bits after the sign are 11, the exponent follows them and the coefficient begins with
     * an implied binary 100.
     */
    bool is_large = read_bits(bytes, 1, 2) == 3;
    int first = is_large ? 3 : 1;
    int exponent = read_bits(bytes, first, format->exponent_bits) - format->bias;
    g_autoptr(GString) digits = g_string_new(is_large ? "4" : "0");

    for (int i = first + format->exponent_bits; i < format->bits; i++)
        shift_in(digits, read_bits(bytes, i, 1));
    /* The standard gives a coefficient that is too long the value 0. */
    if (digits->len > format->most_digits)
        g_string_assign(digits, "0");
    if (exponent <= DOTNET_EXPONENT_ERROR && exponent >= DOTNET_EXPONENT_ERROR - DOTNET_PLACES)
        exponent -= DOTNET_EXPONENT_ERROR;
    if (read_bits(bytes, 0, 1))
        g_string_append_c(json, '-');
    append_scaled(json, digits, exponent);
}

static void append_bytes(GString *json, const void *bytes, const struct format *format)
{
    int combination = read_bits(bytes, 1, 5);

    if (combination == 0x1f)
        delivery_append_real(json, NAN);
    else if (combination == 0x1e)
        delivery_append_real(json, read_bits(bytes, 0, 1) ? -INFINITY : INFINITY);
    else
        append_finite(json, bytes, format);
}

bool decimal_append(GString *json, pn_atom_t atom)
{
    if (atom.type == PN_DECIMAL32)
        append_bytes(json, &(guint32){GUINT32_TO_BE(atom.u.as_decimal32)}, &decimal32);
    else if (atom.type == PN_DECIMAL64)
        append_bytes(json, &(guint64){GUINT64_TO_BE(atom.u.as_decimal64)}, &decimal64);
    else if (atom.type == PN_DECIMAL128)
        append_bytes(json, atom.u.as_decimal128.bytes, &decimal128);
    else
        return false;
    return true;
}
