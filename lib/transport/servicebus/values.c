#include "transport/servicebus/values.h"

#include "base/text.h"
#include "transport/delivery.h"
#include "transport/servicebus/decimal.h"

bool value_is_bytes(pn_type_t type)
{
    return type == PN_STRING || type == PN_SYMBOL || type == PN_BINARY;
}

struct span value_bytes(pn_atom_t atom)
{
    return (struct span){atom.u.as_bytes.size ? atom.u.as_bytes.start : "", atom.u.as_bytes.size};
}

static void append_uuid(GString *text, pn_uuid_t uuid)
{
    for (int i = 0; i < 16; i++)
        g_string_append_printf(text, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                               (unsigned char)uuid.bytes[i]);
}

static bool read_integer(pn_atom_t atom, int64_t *value)
{
    switch (atom.type) {
    case PN_BYTE:
        *value = (int64_t)atom.u.as_byte;
        return true;
    case PN_UBYTE:
        *value = atom.u.as_ubyte;
        return true;
    case PN_SHORT:
        *value = atom.u.as_short;
        return true;
    case PN_USHORT:
        *value = atom.u.as_ushort;
        return true;
    case PN_INT:
        *value = atom.u.as_int;
        return true;
    case PN_UINT:
    case PN_CHAR:
        *value = atom.u.as_uint;
        return true;
    default:
        *value = atom.u.as_long;
        return atom.type == PN_LONG;
    }
}

static void append_character(GString *json, gunichar character)
{
    char text[6];

    text_append_json(json, (struct span){text, (size_t)g_unichar_to_utf8(character, text)});
}

static void append_atom(GString *json, pn_atom_t atom)
{
    int64_t integer;

    if (value_is_bytes(atom.type)) {
        delivery_append_bytes(json, value_bytes(atom));
    } else if (atom.type == PN_CHAR && g_unichar_validate(atom.u.as_char)) {
        append_character(json, atom.u.as_char);
    } else if (read_integer(atom, &integer)) {
        text_append_integer(json, integer);
    } else if (atom.type == PN_ULONG) {
        g_string_append_printf(json, "%" G_GUINT64_FORMAT, atom.u.as_ulong);
    } else if (atom.type == PN_FLOAT || atom.type == PN_DOUBLE) {
        delivery_append_real(json, atom.type == PN_FLOAT ? atom.u.as_float : atom.u.as_double);
    } else if (atom.type == PN_TIMESTAMP) {
        delivery_append_time(json, atom.u.as_timestamp);
    } else if (atom.type == PN_UUID) {
        append_uuid(g_string_append_c(json, '"'), atom.u.as_uuid);
        g_string_append_c(json, '"');
    } else if (atom.type == PN_BOOL) {
        g_string_append(json, atom.u.as_bool ? "true" : "false");
    } else if (!decimal_append(json, atom)) {
        g_string_append(json, "null");
    }
}

void value_append_plain(GString *text, pn_atom_t atom)
{
    if (value_is_bytes(atom.type))
        span_append(text, value_bytes(atom));
    else if (atom.type == PN_UUID)
        append_uuid(text, atom.u.as_uuid);
    else if (atom.type != PN_NULL)
        append_atom(text, atom);
}

static bool is_nested(pn_type_t type)
{
    return type == PN_MAP || type == PN_LIST || type == PN_ARRAY || type == PN_DESCRIBED;
}

/* Append the current key of a map as a member's name, and move to its value. */
static bool append_key(GString *json, pn_data_t *map)
{
    g_autoptr(GString) name = g_string_new(NULL);
    bool is_plain = !is_nested(pn_data_type(map));

    value_append_plain(name, pn_data_get_atom(map));
    delivery_append_name(json, span_of_string(name));
    return pn_data_next(map) && is_plain;
}

/* A described value becomes [descriptor, value]. The JSON is valid even if this returns false. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
static bool append_value(GString *json, pn_data_t *data, int depth)
{
    pn_type_t type = pn_data_type(data);
    bool whole = true;

    if (!is_nested(type) || depth == DELIVERY_MAX_DEPTH) {
        append_atom(json, pn_data_get_atom(data));
        return !is_nested(type);
    }
    g_string_append_c(json, type == PN_MAP ? '{' : '[');
    pn_data_enter(data);
    for (int i = 0; pn_data_next(data); i++) {
        if (i)
            g_string_append_c(json, ',');
        if (type == PN_MAP)
            whole &= append_key(json, data);
        whole &= append_value(json, data, depth + 1);
    }
    pn_data_exit(data);
    g_string_append_c(json, type == PN_MAP ? '}' : ']');
    return whole;
}

bool value_append_json(GString *json, pn_data_t *data)
{
    return append_value(json, data, 0);
}

bool value_enter_map(pn_data_t *data)
{
    pn_data_rewind(data);
    return pn_data_next(data) && pn_data_type(data) == PN_MAP && pn_data_enter(data);
}

bool value_next_in_map(pn_data_t *map, GString *name)
{
    if (!pn_data_next(map))
        return false;
    value_append_plain(g_string_truncate(name, 0), pn_data_get_atom(map));
    return pn_data_next(map);
}

bool value_find(pn_data_t *map, const char *key)
{
    g_autoptr(GString) name = g_string_new(NULL);

    for (bool open = value_enter_map(map); open && value_next_in_map(map, name);) {
        if (span_is(span_of_string(name), key))
            return true;
    }
    return false;
}
