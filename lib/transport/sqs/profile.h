/* One profile from AWS's credentials and config files, and the environment that overrides it. */
#pragma once

#include "transport/url.h"

/* Declare it `g_auto(profile_t) profile = {0};`. */
typedef struct profile {
    const char *name;
    bool is_named; /* by the URL or the environment */
    GKeyFile *credentials;
    GKeyFile *config;
    char *config_group;
    GError *unreadable; /* why a file could not be read, which matters only if it is needed */
} profile_t;

/* Read the files for the profile that the URL or the environment names, or else the default. */
bool profile_load(struct profile *profile, const struct url *url, GError **error);

/* A copy of `given`, or else of the setting `name` from either file. NULL if there is neither. */
char *profile_choose(const struct profile *profile, const char *given, const char *name);

bool profile_has(const struct profile *profile, const char *name);

/* A variable of the environment. NULL if it is absent or empty. */
const char *profile_variable(const char *name);

void profile_clear(struct profile *profile);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(profile_t, profile_clear)
