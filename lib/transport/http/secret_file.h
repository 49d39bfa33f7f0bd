/* A small file of secrets or headers, one to a line. No error quotes what is in it. */
#pragma once

#include "base/error.h"

/*
 * Its lines, for g_strfreev(), with no space around them. A comment, which begins with #, is empty
 * like a blank line. Errors are INBOX_ERROR_SETUP, and call the file by the URL's `parameter`.
 */
char **secret_file_read(const char *path, const char *parameter, GError **error);
