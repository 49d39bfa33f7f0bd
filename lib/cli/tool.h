/* The description of a tool and its options, and a command line that has been parsed by it. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* What an option takes, and the type of the field that receives it. */
enum cli_kind {
    CLI_FLAG,     /* bool */
    CLI_TEXT,     /* char *, owned by the struct cli */
    CLI_FILE,     /* as CLI_TEXT, and completed as a file name */
    CLI_LIST,     /* GPtrArray * of char *, owned by the struct cli; NULL if never given */
    CLI_INTEGER,  /* int64_t, within 32 bits */
    CLI_COUNT,    /* int64_t, 0 or more */
    CLI_POSITIVE, /* int64_t, 1 or more */
    CLI_DURATION, /* int64_t, milliseconds */
    CLI_SIZE,     /* int64_t, bytes */
    CLI_CHOICE,   /* an enum: the position of the word in `argument`, which reads "a|b|c" */
};

struct cli_option {
    const char *name;
    char letter;
    enum cli_kind kind;
    size_t offset;        /* of the field, in the group's `values` */
    const char *argument; /* its name in the help; NULL for a flag */
    const char *help;
};

/* Options, ending with an empty one, and the struct that holds their defaults and results. */
struct cli_group {
    const struct cli_option *options;
    void *values;
};

struct cli_command {
    const char *name;
    const char *help;
};

struct cli_tool {
    const char *name;
    const char *summary;
    const char *usage;                  /* lines, each ending in a newline */
    const char *examples;               /* likewise */
    const struct cli_command *commands; /* ending with an empty one; NULL if there are none */
    bool uses_store;                    /* it takes --db and --inbox */
    bool runs_handler;                  /* an unknown option may be meant for the handler */
};

#define CLI_MAX_GROUPS 4

/* A parsed command line. Declare it `g_auto(cli_t) cli = {0};`. */
typedef struct cli {
    const struct cli_tool *tool;
    struct cli_group groups[CLI_MAX_GROUPS + 3]; /* the tool's, then the common ones, then none */
    int command;       /* position in tool->commands, or -1 if none was named */
    char **operands;   /* the other words before "--", ending with NULL */
    char **program;    /* the words after "--"; NULL if there is no "--" */
    const char *db;    /* --db or INBOX_DB; NULL leaves it to libpq */
    const char *inbox; /* --inbox or INBOX_NAME; NULL if neither names one */

    /* Private. */
    GHashTable *given;
    GPtrArray *texts;
    GPtrArray *lists;
    char **words;
    int log_format;
    bool verbose;
    bool help;
    bool version;
} cli_t;
