#include "process/options.h"

#define FIELD(name) offsetof(struct process_options, name)

const struct cli_tool process_tool = {
    .name = "inbox-process",
    .summary = "Lease due messages, run a handler on them, and record the outcomes.",
    .usage = "inbox-process [OPTIONS] -- HANDLER [ARG...]\n"
             "inbox-process [OPTIONS] --handlers DIR\n"
             "inbox-process [OPTIONS] --to URL\n"
             "inbox-process [OPTIONS] --to inbox:NAME [--to inbox:NAME...]\n"
             "inbox-process [OPTIONS] --sql STATEMENT\n",
    .examples =
        "# Print each payload, then exit. Exit 0 is done, 65 a dead letter, others a retry\n"
        "inbox-process --drain -- jq -c .payload\n"
        "# Four long-lived handlers, which answer {\"seq\":N} on descriptor 3\n"
        "inbox-process --stream -j 4 -- ./handler.py\n"
        "# Answer with a result, which inbox-wait prints\n"
        "inbox-process --verdict-fd 1 -- jq -c '{result: (.payload.n * 2)}'\n"
        "# Up to 500 messages to a process, one tenant in each\n"
        "inbox-process --batch-size 500 --group-by tenant -- ./load.sh\n"
        "# Send each event to three consumers, each with an inbox and workers of its own\n"
        "inbox-process -i events --to inbox:mail --to inbox:billing --to inbox:audit\n"
        "# Exactly once, in the transaction that completes the message\n"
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
    {"handlers", 0, CLI_FILE, FIELD(handlers), "DIR", "Run DIR/TYPE@VERSION, or else DIR/TYPE"},
    {"to", 0, CLI_LIST, FIELD(to), "URL",
     "Post to an HTTP URL, publish to a broker, or copy to each inbox:NAME (INBOX_TO)"},
    {"sql", 0, CLI_TEXT, FIELD(sql), "STATEMENT", "Run this with the envelope as $1"},

    {"stream", 0, CLI_FLAG, FIELD(stream), NULL, "Keep the handler running; it answers verdicts"},
    {"batch-size", 0, CLI_POSITIVE, FIELD(batch.size), "N",
     "Give a process, or a transaction of --sql, up to N messages"},
    {"batch-wait", 0, CLI_DURATION, FIELD(batch.wait_ms), "D",
     "Run a partial batch D after its first message (1s)"},
    {"group-by", 0, CLI_TEXT, FIELD(group_by), "WHAT",
     "A batch shares its type, tenant or a payload's PATH"},
    {"stdin", 0, CLI_CHOICE, FIELD(stdin_form), "envelope|payload", "What the handler reads"},
    {"verdict-fd", 0, CLI_POSITIVE, FIELD(verdict_fd), "FD", "Where verdicts come: 3, or 1"},
    {"jobs", 'j', CLI_POSITIVE, FIELD(jobs), "N", "Handlers at once (1)"},
    {"recycle", 0, CLI_POSITIVE, FIELD(recycle), "N", "A fresh stream handler after N messages"},
    {"timeout", 0, CLI_DURATION, FIELD(timeout_ms), "D",
     "Stop a handler after D (10m; 0 is never)"},
    {"before", 0, CLI_LIST, FIELD(before), "CMD", "Run first; exit 99 skips the handler"},
    {"after", 0, CLI_LIST, FIELD(after), "CMD", "Run after a success, before it is recorded"},
    {"hook-failure", 0, CLI_CHOICE, FIELD(hook_failure), "dead|complete",
     "What a failing --after does (dead)"},
    {"use", 0, CLI_LIST, FIELD(use), "CMD", "Wrap the handler; the first is outermost"},

    {"max-attempts", 0, CLI_POSITIVE, FIELD(retry.max_attempts), "N",
     "A dead letter after N failures of its own (12)"},
    {"retry-delay", 0, CLI_DURATION, FIELD(retry.delay_ms), "D", "The first wait to retry (5s)"},
    {"retry-max-delay", 0, CLI_DURATION, FIELD(retry.max_delay_ms), "D", "The longest wait (1h)"},
    {"backoff", 0, CLI_CHOICE, FIELD(retry.backoff), "exponential|fixed", "How the wait grows"},
    {"no-jitter", 0, CLI_FLAG, FIELD(retry.no_jitter), NULL, "Do not vary the waits"},
    {"immediate-retries", 0, CLI_COUNT, FIELD(retry.immediate_retries), "N",
     "Retries at once, before one that waits (0)"},
    {"dead-on", 0, CLI_TEXT, FIELD(dead_on), "CODES", "Exit statuses that act as 65, such as 2,64"},
    {"hold-key", 0, CLI_FLAG, FIELD(hold_key), NULL,
     "Even a dead letter of unknown type holds its key"},
    {"no-hold-key", 0, CLI_FLAG, FIELD(no_hold_key), NULL, "Let a key go on past a dead letter"},

    {"tenant", 0, CLI_TEXT, FIELD(tenant), "NAME", "Lease this tenant only"},
    {"lease", 0, CLI_DURATION, FIELD(lease_ms), "D", "How long a lease lasts unrenewed (30s)"},
    {"heartbeat", 0, CLI_DURATION, FIELD(heartbeat_ms), "D", "Renew this often (a third of it)"},
    {"lease-size", 0, CLI_POSITIVE, FIELD(lease_size), "N",
     "Most messages held at once (follows the pace)"},
    {"key-run", 0, CLI_POSITIVE, FIELD(key_run), "N", "Take up to N messages of a key at once"},
    {"poll", 0, CLI_DURATION, FIELD(poll_ms), "D", "Look for work this often, unasked (1s)"},
    {"rate", 0, CLI_TEXT, FIELD(rate_text), "N/D", "Start at most N messages in D"},

    {"drain", 0, CLI_FLAG, FIELD(drain), NULL, "Exit when nothing is due"},
    {"once", 0, CLI_FLAG, FIELD(drain), NULL, "The same as --drain"},
    {"one-pass", 0, CLI_FLAG, FIELD(one_pass), NULL, "Take one lease (of 100), then exit"},
    {"limit", 0, CLI_POSITIVE, FIELD(limit), "N", "Start no more than N messages"},
    {"max-time", 0, CLI_DURATION, FIELD(max_time_ms), "D", "Start nothing after D"},
    {"grace", 0, CLI_DURATION, FIELD(grace_ms), "D", "On TERM, let handlers finish for D (8s)"},
    {"fail-on", 0, CLI_CHOICE, FIELD(fail_on), "retry|dead", "Exit 1 if a message came to this"},
    {"spans", 0, CLI_FILE, FIELD(spans), "FILE", "Append traces to FILE as OTLP/JSON"},
    {0},
};
