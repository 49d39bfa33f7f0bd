/*
 * A look is a statement of a read-only command, from share/sql/looks. A role that may only read has
 * no right to the tables, so it runs each through a function of the schema, which 84-looks.sql
 * makes from the statement.
 */
#pragma once

#include <glib.h>
#include <libpq-fe.h>
#include <stdbool.h>

/* Append the SQL that defines those functions. */
void look_append_definitions(GString *script);

/* Whether `sql` is the embedded text of a look itself, and not a copy. */
bool look_exists(const char *sql);

/* The statement that calls a look's function. The caller frees it. */
char *look_call(const char *sql, int parameters);

/* Replace the result of that call with what the look itself would have returned. */
void look_unpack(PGresult **result);
