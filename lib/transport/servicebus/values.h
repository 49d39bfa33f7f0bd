/* From AMQP 1.0's values to JSON and text. */
#pragma once

#include "base/span.h"

#include <proton/codec.h>

/* Whether the type is a string, a symbol or binary. */
bool value_is_bytes(pn_type_t type);

/* The bytes of an atom that is a string, a symbol or binary. */
struct span value_bytes(pn_atom_t atom);

/* Append an id or a map's key as text. */
void value_append_plain(GString *text, pn_atom_t atom);

/* Append the current value as JSON. False if it is too deep, or a key in it is a list or a map. */
bool value_append_json(GString *json, pn_data_t *data);

/* Move to the start of the map that `data` holds. False if it holds none. */
bool value_enter_map(pn_data_t *data);

/* After value_enter_map(), move to the next value, and put its key in `name`. False at the end. */
bool value_next_in_map(pn_data_t *map, GString *name);

/* Move to the value of a map's key. False if there is none. */
bool value_find(pn_data_t *map, const char *key);
