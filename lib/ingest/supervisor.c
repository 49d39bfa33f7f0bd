#include "ingest/supervisor.h"

#include "base/log.h"
#include "ingest/source_child.h"
#include "os/child.h"

#include <sys/wait.h>
#include <sysexits.h>

#define HEALTHY_MS 10000 /* a process that runs this long resets the count of failures */
#define ONE_OFF_FAILURES 5

struct supervisor {
    struct intake *intake;
    const struct settings *settings;
    struct source_program program;
    bool has_begun; /* one of its processes was ready, or printed a message */
    int failures;   /* in a row */
};

/* Once a service's source has begun to work, it is restarted after any failure. */
static bool always_restarts(const struct supervisor *supervisor)
{
    return supervisor->has_begun && !supervisor->settings->one_off;
}

static void give_up(const struct supervisor *supervisor, enum inbox_error code, const char *verb,
                    const char *rest)
{
    g_autoptr(GError) error = NULL;

    error_set(&error, code, "the source %s %s %s", supervisor->program.name, verb, rest);
    intake_fail(supervisor->intake, &error);
}

static void note_restart(const struct supervisor *supervisor, const char *cause)
{
    if (intake_state(supervisor->intake) == INTAKE_OPEN)
        log_warn("source_failed", "the source %s failed (%s); starting it again",
                 supervisor->program.name, cause);
}

static void judge_status(const struct supervisor *supervisor, int status, bool made_progress)
{
    g_autofree char *how = child_describe(status);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    bool one_off = supervisor->settings->one_off;

    if (code == EX_USAGE && !always_restarts(supervisor))
        give_up(supervisor, INBOX_ERROR_USAGE, "ended with", how);
    else if (code == EX_CONFIG && !always_restarts(supervisor))
        give_up(supervisor, INBOX_ERROR_SETUP, "ended with", how);
    else if (code == EX_UNAVAILABLE && one_off)
        give_up(supervisor, INBOX_ERROR_UNAVAILABLE, "ended with", how);
    else if (one_off && !made_progress && supervisor->failures >= ONE_OFF_FAILURES &&
             intake_state(supervisor->intake) == INTAKE_OPEN)
        give_up(supervisor, INBOX_ERROR_UNAVAILABLE,
                "failed " G_STRINGIFY(ONE_OFF_FAILURES) " times in a row:", how);
    else
        note_restart(supervisor, how);
}

/* A source that never reads a receipt is written wrongly. One that stops reading may recover. */
static void judge_unread_receipts(const struct supervisor *supervisor, enum source_ending ending)
{
    if (always_restarts(supervisor) || (ending == SOURCE_STALLED && !supervisor->settings->one_off))
        note_restart(supervisor, "it stopped reading its receipts");
    else
        give_up(supervisor, INBOX_ERROR_SETUP, "does not read its receipts:",
                "make it read or close its stdin, or pipe its output into inbox-ingest (see "
                "SOURCES in inbox-envelope(5))");
}

/*
 * Run the source once. Returns false if it has finished its work. A fatal failure returns true, and
 * stops the intake instead.
 */
static bool run_once(struct supervisor *supervisor)
{
    struct intake *intake = supervisor->intake;
    int64_t inputs = intake_inputs(intake);
    int64_t began_ms = clock_ms();
    g_autoptr(GError) error = NULL;
    struct source_result result;

    supervisor->failures++;
    if (!source_child_run(intake, supervisor->settings, &supervisor->program, &result, &error)) {
        if (always_restarts(supervisor))
            note_restart(supervisor, error->message);
        else
            intake_fail(intake, &error);
        return true;
    }
    if (clock_ms() - began_ms >= HEALTHY_MS)
        supervisor->failures = 1;
    if (result.ending == SOURCE_STALLED || result.ending == SOURCE_NEVER_READ)
        judge_unread_receipts(supervisor, result.ending);
    supervisor->has_begun |= result.has_begun;
    if (result.ending == SOURCE_EXITED && result.status != 0)
        judge_status(supervisor, result.status, intake_inputs(intake) > inputs);
    return result.ending != SOURCE_EXITED || result.status != 0;
}

static void back_off(const struct supervisor *supervisor)
{
    int64_t until_ms = clock_ms() + reconnect_delay_ms(supervisor->failures);

    while (intake_state(supervisor->intake) == INTAKE_OPEN && clock_ms() < until_ms)
        intake_wait(supervisor->intake, -1, until_ms);
}

void supervisor_run(struct intake *intake, const struct settings *settings, const char *path,
                    char *const *argv)
{
    g_autofree char *name = g_path_get_basename(path);
    struct supervisor supervisor = {intake, settings, {name, path, argv}, false, 0};

    while (intake_probe(intake) && run_once(&supervisor))
        back_off(&supervisor);
}
