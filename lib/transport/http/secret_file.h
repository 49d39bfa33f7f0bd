/* A small file of secrets or headers, one to a line. No error quotes what is in it. */
#pragma once

#include "base/error.h"

/*
 * The file's lines, with no space around them. Free them with g_strfreev(). A comment, which begins
 * with #, is returned as an empty line. Errors are INBOX_ERROR_SETUP, and refer to the file by
 * `parameter`, the URL parameter that named it.
 */
char **secret_file_read(const char *path, const char *parameter, GError **error);
