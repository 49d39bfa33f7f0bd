/* What is run for a message, and in what environment. */
#pragma once

#include "process/dispatch/routes.h"
#include "process/options.h"
#include "process/work/item.h"

struct commands {
    const struct process_options *options;
    GPtrArray *layers;     /* of argv: the middleware, then the handler unless --handlers */
    GPtrArray *before;     /* of argv */
    GPtrArray *after;      /* likewise */
    struct routes *routes; /* NULL without --handlers */
    char **environment;    /* what every child gets */
};

/* Find every program that the options name. A missing one is INBOX_ERROR_SETUP. */
bool commands_init(struct commands *commands, const struct process_options *options,
                   GError **error);
void commands_clear(struct commands *commands);

/*
 * In the next three functions, `routed` is a handler from routes_find() or NULL, and any error is
 * INBOX_ERROR_SETUP. This one checks that every program can still be run.
 */
bool commands_check(const struct commands *commands, const char *routed, GError **error);

/*
 * Whether the handler really ran, given that its process exited with `code`. If middleware or the
 * env of a #! line starts the handler, then one that cannot be run looks like one that failed.
 */
bool commands_check_exit(const struct commands *commands, const char *routed, int code,
                         GError **error);

/* The handler's argv, ending with NULL, or NULL if it cannot be run. Free only the array. */
char **commands_argv(const struct commands *commands, const char *routed, GError **error);

/* An environment. Declare it `g_auto(environment_t) environment = {0};`. */
typedef struct environment {
    GPtrArray *entries; /* ending with NULL */
    GStringChunk *text;
} environment_t;

char **environment_of_stream(struct environment *environment, const struct commands *commands);
char **environment_of_message(struct environment *environment, const struct commands *commands,
                              const struct item *item);
char **environment_of_batch(struct environment *environment, const struct commands *commands,
                            const GPtrArray *items, enum window_mode mode);

void environment_clear(struct environment *environment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(environment_t, environment_clear)
