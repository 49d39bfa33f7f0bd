#include "process/options.h"

#define FIELD(name) offsetof(struct process_options, name)

const struct cli_tool process_tool = {
    .name = "inbox-process",
    .summary = "run a handler on the messages of an inbox",
    .usage = "inbox-process [OPTIONS] -- HANDLER [ARG...]\n"
             "inbox-process [OPTIONS] --handlers DIR\n"
             "inbox-process [OPTIONS] --to URL\n"
             "inbox-process [OPTIONS] --to inbox:NAME [--to inbox:NAME...]\n"
             "inbox-process [OPTIONS] --sql STATEMENT\n",
    .examples = "# Print each payload, then exit. A handler exits with 0 if its message is\n"
                "# done, 65 to make it a dead letter, or any other status to have it retried\n"
                "inbox-process --drain -- jq -c .payload\n"
                "# Keep four handlers running, which answer with {\"seq\":N} on descriptor 3\n"
                "inbox-process --stream -j 4 -- ./handler.py\n"
                "# Answer with a result, which inbox-wait prints\n"
                "inbox-process --verdict-fd 1 -- jq -c '{result: (.payload.n * 2)}'\n"
                "# Give each process up to 500 messages, all of one tenant\n"
                "inbox-process --batch-size 500 --group-by tenant -- ./load.sh\n"
                "# Copy each event to three consumers, each with its own inbox and workers\n"
                "inbox-process -i events --to inbox:mail --to inbox:billing --to inbox:audit\n"
                "# Apply each message exactly once, in the transaction that completes it\n"
                "inbox-process --sql 'CALL apply($1)'\n",
    .uses_store = true,
    .runs_handler = true,
};

const struct process_options process_defaults = {
    .key_run = 1,
    .batch = {.wait_ms = 1000},
    .verdict_fd = 3,
    .jobs = 1,
    .timeout_ms = 600000,
    .retry = {.max_attempts = 12, .delay_ms = 5000, .max_delay_ms = 3600000},
    .lease_ms = 30000,
    .poll_ms = 1000,
    .grace_ms = 8000,
    .fail_on = FAIL_ON_NOTHING,
};

const struct cli_option process_option_table[] = {
    {"handlers", 0, CLI_FILE, FIELD(handlers), "DIR",
     "Run DIR/TYPE@VERSION for each message, or else DIR/TYPE"},
    {"to", 0, CLI_LIST, FIELD(to), "URL",
     "Post each message to an HTTP URL, publish it to a broker, or copy it to inbox:NAME (or set "
     "INBOX_TO)"},
    {"sql", 0, CLI_TEXT, FIELD(sql), "STATEMENT",
     "Run this statement for each message, with the envelope as $1"},

    {"stream", 0, CLI_FLAG, FIELD(stream), NULL,
     "Keep the handler running, and read a verdict from it for each message"},
    {"batch-size", 0, CLI_POSITIVE, FIELD(batch.size), "N",
     "Put up to N messages in one process, or in one transaction of --sql"},
    {"batch-wait", 0, CLI_DURATION, FIELD(batch.wait_ms), "D",
     "Wait at most D for a batch to fill (default: 1s)"},
    {"group-by", 0, CLI_TEXT, FIELD(group_by), "WHAT",
     "Keep each batch to one type, one tenant, or one value at a path in the payload"},
    {"stdin", 0, CLI_CHOICE, FIELD(stdin_form), "envelope|payload",
     "Give the handler the whole envelope, or only the payload (default: envelope)"},
    {"verdict-fd", 0, CLI_POSITIVE, FIELD(verdict_fd), "FD",
     "Read verdicts from file descriptor 3 or 1 (default: 3)"},
    {"jobs", 'j', CLI_POSITIVE, FIELD(jobs), "N", "Run up to N handlers at once (default: 1)"},
    {"recycle", 0, CLI_POSITIVE, FIELD(recycle), "N", "Restart a stream handler after N messages"},
    {"timeout", 0, CLI_DURATION, FIELD(timeout_ms), "D",
     "Stop a handler after D, or never if D is 0 (default: 10m)"},
    {"before", 0, CLI_LIST, FIELD(before), "CMD",
     "Run CMD before the handler; if it exits with 99, the message is done without the handler"},
    {"after", 0, CLI_LIST, FIELD(after), "CMD",
     "Run CMD after the handler succeeds, before the success is recorded"},
    {"hook-failure", 0, CLI_CHOICE, FIELD(hook_failure), "dead|complete",
     "If --after fails, make the message a dead letter, or complete it anyway (default: dead)"},
    {"use", 0, CLI_LIST, FIELD(use), "CMD",
     "Wrap the handler in CMD; if repeated, the first is outermost"},

    {"max-attempts", 0, CLI_POSITIVE, FIELD(retry.max_attempts), "N",
     "Make a message a dead letter after N failures of its own (default: 12)"},
    {"retry-delay", 0, CLI_DURATION, FIELD(retry.delay_ms), "D",
     "Wait D before the first retry (default: 5s)"},
    {"retry-max-delay", 0, CLI_DURATION, FIELD(retry.max_delay_ms), "D",
     "Wait at most D before a retry (default: 1h)"},
    {"backoff", 0, CLI_CHOICE, FIELD(retry.backoff), "exponential|fixed",
     "Double the delay after each failure, or keep it fixed (default: exponential)"},
    {"no-jitter", 0, CLI_FLAG, FIELD(retry.no_jitter), NULL,
     "Do not vary the retry delays at random"},
    {"immediate-retries", 0, CLI_COUNT, FIELD(retry.immediate_retries), "N",
     "Retry up to N times at once before a failure counts (default: 0)"},
    {"dead-on", 0, CLI_TEXT, FIELD(dead_on), "CODES",
     "Treat these exit statuses, such as 2,64, like 65: as a dead letter"},
    {"hold-key", 0, CLI_FLAG, FIELD(hold_key), NULL,
     "Make a dead letter block its key even if its type has no handler"},
    {"no-hold-key", 0, CLI_FLAG, FIELD(no_hold_key), NULL,
     "Do not let a dead letter block the later messages of its key"},

    {"tenant", 0, CLI_TEXT, FIELD(tenant), "NAME", "Handle only this tenant's messages"},
    {"lease", 0, CLI_DURATION, FIELD(lease_ms), "D",
     "Let a lease expire if it is not renewed for D (default: 30s)"},
    {"heartbeat", 0, CLI_DURATION, FIELD(heartbeat_ms), "D",
     "Renew the lease every D (default: a third of --lease)"},
    {"lease-size", 0, CLI_POSITIVE, FIELD(lease_size), "N",
     "Keep up to N messages leased (default: as many as the handlers can soon run)"},
    {"key-run", 0, CLI_POSITIVE, FIELD(key_run), "N",
     "Lease up to N messages of one key at once (default: 1, or 100 with --sql or --to inbox:NAME "
     "and no hook)"},
    {"poll", 0, CLI_DURATION, FIELD(poll_ms), "D",
     "Check for work every D, even without a notification (default: 1s)"},
    {"rate", 0, CLI_TEXT, FIELD(rate_text), "N/D", "Start at most N messages in any period of D"},

    {"drain", 0, CLI_FLAG, FIELD(drain), NULL, "Exit when no message is due"},
    {"once", 0, CLI_FLAG, FIELD(drain), NULL, "Do the same as --drain"},
    {"one-pass", 0, CLI_FLAG, FIELD(one_pass), NULL,
     "Lease up to --lease-size messages, or else 100, run them, and exit"},
    {"limit", 0, CLI_POSITIVE, FIELD(limit), "N", "Run at most N messages, then exit"},
    {"max-time", 0, CLI_DURATION, FIELD(max_time_ms), "D",
     "Start no message after D, and exit when the handlers have ended"},
    {"grace", 0, CLI_DURATION, FIELD(grace_ms), "D",
     "On TERM or INT, give running handlers D to finish (default: 8s)"},
    {"fail-on", 0, CLI_CHOICE, FIELD(fail_on), "retry|dead",
     "Exit with 1 if a message became a dead letter; with retry, also if one will be retried"},
    {"spans", 0, CLI_FILE, FIELD(spans), "FILE", "Append trace spans to FILE as OTLP/JSON"},
    {0},
};
