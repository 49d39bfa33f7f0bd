/*
 * A look is the statement of a read-only command, from share/sql/looks. A role that may only read
 * has no privileges on the tables, so it runs each look through a function in the schema, which
 * 84-looks.sql makes from the statement.
 */
#pragma once

#include <glib.h>
#include <libpq-fe.h>
#include <stdbool.h>

/* Append the SQL that defines a function for each look. */
void look_append_definitions(GString *script);

/* Whether `sql` points to the embedded text of a look. A copy of that text does not count. */
bool look_exists(const char *sql);

/* The statement that calls a look's function. The caller frees it. */
char *look_call(const char *sql, int parameters);

/* Replace the result of a look_call() statement with what the look itself would have returned. */
void look_unpack(PGresult **result);
