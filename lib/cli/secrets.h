/* Passwords in URLs and connection strings, which must reach neither ps(1) nor a log. */
#pragma once

/* Overwrite each secret in `text` with asterisks. In doubt it hides too much. */
void secrets_hide(char *text);

/* Like secrets_hide(), but only within the occurrences of `word` in `text`. */
void secrets_hide_quoted(char *text, const char *word);
