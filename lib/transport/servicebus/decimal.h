/* AMQP 1.0's decimals, which are IEEE 754's with a binary coefficient. */
#pragma once

#include <glib.h>
#include <proton/codec.h>

/*
 * Append a decimal32, decimal64 or decimal128 as a JSON number with all its digits, or as the
 * string "nan", "inf" or "-inf". False, with nothing appended, for an atom of another type.
 */
bool decimal_append(GString *json, pn_atom_t atom);
