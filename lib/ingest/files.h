/* Reading files and stdin. */
#pragma once

#include "ingest/intake.h"

/*
 * Check that every file is readable, so that a typo in the last name does not leave a job half
 * done.
 */
bool files_check(char *const *names, GError **error);

/*
 * Give `intake` the values of each file, where "-" is stdin. False if a file was not JSON at all or
 * was cut short, which is logged. Other failures go to intake_fail().
 */
bool files_read(struct intake *intake, const struct settings *settings, char *const *names);
