/* The command line of inbox-process. inbox-process(1) says what each option does. */
#pragma once

#include "cli/cli.h"
#include "message/retry.h"
#include "message/window.h"

enum stdin_form {
    STDIN_ENVELOPE,
    STDIN_PAYLOAD
};
enum hook_failure {
    HOOK_FAILURE_DEAD,
    HOOK_FAILURE_COMPLETE
};
enum fail_on {
    FAIL_ON_RETRY,
    FAIL_ON_DEAD,
    FAIL_ON_NOTHING
};

struct process_options {
    /* What runs the messages. Exactly one of these is set. */
    char **program;
    char *handlers;
    GPtrArray *to;
    char *sql;

    bool stream;
    struct window batch; /* a size of 0 means no batches */
    char *group_by;
    enum stdin_form stdin_form;
    int64_t verdict_fd;
    int64_t jobs;
    int64_t recycle;
    int64_t timeout_ms;
    GPtrArray *before;
    GPtrArray *after;
    GPtrArray *use;
    enum hook_failure hook_failure;

    struct retry_policy retry;
    char *dead_on;
    bool hold_key; /* even a dead letter of an unknown type blocks its key */
    bool no_hold_key;

    char *tenant;
    int64_t lease_ms;
    int64_t heartbeat_ms;
    int64_t lease_size; /* 0 adapts to the handlers' speed */
    int64_t key_run;    /* the most messages of a key in one lease */
    int64_t poll_ms;
    char *rate_text;

    bool drain;
    bool one_pass;
    int64_t limit;
    int64_t max_time_ms;
    int64_t grace_ms;
    enum fail_on fail_on;
    char *spans;

    /* Filled in by process_options_check(). */
    const char *db;
    const char *inbox;
    GPtrArray *to_inboxes; /* each NAME of --to inbox:NAME, once */
    const char *to_url;    /* or else the one URL, which a transport is run for */
    bool to_http;          /* that URL is a web application's, and not a broker's */
    char **group_path;     /* --group-by, if it is a path */
    bool dead_codes[256];
    int64_t rate_limit;
    int64_t rate_period_ms;
};

extern const struct cli_tool process_tool;
extern const struct cli_option process_option_table[];
extern const struct process_options process_defaults;

/* Refuse invalid options with INBOX_ERROR_USAGE, and fill in the derived members. */
bool process_options_check(struct process_options *options, struct cli *cli, GError **error);
void process_options_clear(struct process_options *options);

/* Whether several batches fill at once, one for each handler or value of --group-by. */
static inline bool process_batches_by_kind(const struct process_options *options)
{
    return options->batch.size && (options->group_by || options->handlers);
}

/* Whether the run has --drain or --one-pass, and so gives up on an unreachable server. */
static inline bool process_is_one_off(const struct process_options *options)
{
    return options->drain || options->one_pass;
}

/*
 * Whether the worker runs until it is stopped. Once such a service has started, it waits for a lost
 * server or handler to come back.
 */
static inline bool process_is_service(const struct process_options *options)
{
    return !process_is_one_off(options) && !options->limit && !options->max_time_ms;
}
