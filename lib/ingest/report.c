#include "ingest/report.h"

#include "base/repeats.h"
#include "ingest/advice.h"

#include <inttypes.h>

void report_refusal(struct ingest_report *report, struct origin origin, const char *cause)
{
    g_autofree char *note = quarantine_describe(origin, cause);

    /* This log message is the only record of the input, so it is never summarized. */
    log_warn("refused", "%s; %s", note,
             report->settings->dry_run ? "it would be refused"
                                       : "it was refused, and is not stored");
}

static struct log_subject subject_of(const struct ingest_report *report,
                                     const struct arrival *arrival)
{
    struct log_subject subject = message_subject(&arrival->message);

    subject.inbox = report->settings->inbox;
    return subject;
}

static void note_known_id(const struct ingest_report *report, const struct arrival *arrival,
                          struct origin origin, enum log_level level, const char *event)
{
    g_autofree char *place = quarantine_describe(origin, "");
    g_autofree char *explanation = arrival_explain(arrival);

    repeats_about(subject_of(report, arrival), level, event, "%s%s", place, explanation);
}

static void note_duplicate(const struct ingest_report *report, const struct arrival *arrival,
                           struct origin origin)
{
    if (arrival->outcome == ARRIVAL_CONFLICT_DROPPED)
        note_known_id(report, arrival, origin, LOG_LEVEL_INFO, "conflict_dropped");
    else if (arrival->outcome == ARRIVAL_CONFLICT)
        note_known_id(report, arrival, origin, LOG_LEVEL_WARNING, "conflict");
    else if (arrival->outcome == ARRIVAL_ERASED)
        note_known_id(report, arrival, origin, LOG_LEVEL_WARNING, "erased_id");
}

/* A run over files gives its advice in the summary, but a run with a source may never end. */
static void note_quarantine(const struct ingest_report *report, const struct arrival *arrival,
                            enum input_fault fault)
{
    const struct settings *settings = report->settings;
    g_autofree char *cure =
        settings->from_source ? advice_cure(settings, fault, &arrival->message) : NULL;
    g_autoptr(GString) note = g_string_new(arrival->fault);

    if (settings->dry_run)
        g_string_append(note, "; it would be quarantined");
    else
        g_string_append_printf(note, "; quarantined %s %s",
                               arrival->outcome == ARRIVAL_NEW ? "as" : "earlier as",
                               arrival->message.id);
    if (cure)
        g_string_append_printf(note, " (%s)", cure);
    /* A dry run stores no dead letters, so its log is the only record. */
    (settings->dry_run ? log_about : repeats_about)(subject_of(report, arrival), LOG_LEVEL_WARNING,
                                                    "quarantined", "%s", note->str);
}

/*
 * Log a command that ingests the dead letters again, once for each fault. Only a source needs this:
 * a file can be read again, but an acknowledged delivery survives only as its dead letter.
 */
static void show_pipeline(struct ingest_report *report, const struct arrival *arrival,
                          enum input_fault fault)
{
    g_autofree char *pipeline = NULL;

    /* An existing dead letter keeps its first error, which the pipeline may not match. */
    if (!report->settings->from_source || report->has_shown_pipeline[fault] ||
        arrival->outcome != ARRIVAL_NEW)
        return;
    report->has_shown_pipeline[fault] = true;
    pipeline = advice_pipeline(report->settings, fault, &arrival->message);
    if (pipeline)
        log_warn("ingest_again", "%sto ingest these dead letters again with the right options: %s",
                 advice_needs_db(report->settings) ? "DB stands for the same --db as this run; "
                                                   : "",
                 pipeline);
}

static void report_input(struct ingest_report *report, const struct batch *batch, size_t i)
{
    const struct arrival *arrival = batch_arrival(batch, i);
    const struct input_info *info = batch_info(batch, i);
    enum receipt_outcome outcome = batch_outcome(batch, i);

    if (info->is_empty)
        return;
    report->outcomes[outcome]++;
    report->conflicts += batch_is_conflict(batch, i);
    if (outcome == RECEIPT_DUPLICATE)
        note_duplicate(report, arrival, info->origin);
    if (outcome != RECEIPT_QUARANTINED)
        return;
    note_quarantine(report, arrival, info->fault);
    show_pipeline(report, arrival, info->fault);
}

static char *describe(const struct ingest_report *report)
{
    const int64_t *outcomes = report->outcomes;

    if (report->settings->dry_run)
        return g_strdup_printf("%" PRId64 " valid, %" PRId64 " invalid; nothing was stored",
                               outcomes[RECEIPT_ACCEPTED], report_bad_inputs(report));
    return g_strdup_printf("%" PRId64 " accepted, %" PRId64 " duplicate (%" PRId64
                           " in conflict), %" PRId64 " quarantined, %" PRId64 " refused",
                           outcomes[RECEIPT_ACCEPTED], outcomes[RECEIPT_DUPLICATE],
                           report->conflicts, outcomes[RECEIPT_QUARANTINED],
                           outcomes[RECEIPT_REFUSED]);
}

void report_batch(struct ingest_report *report, const struct batch *batch)
{
    g_autofree char *counts = NULL;

    for (size_t i = 0; i < batch->settled; i++)
        report_input(report, batch, i);
    counts = describe(report);
    log_progress("%s", counts);
}

int64_t report_bad_inputs(const struct ingest_report *report)
{
    return report->outcomes[RECEIPT_QUARANTINED] + report->outcomes[RECEIPT_REFUSED];
}

void report_summary(const struct ingest_report *report, const char *cure)
{
    g_autofree char *counts = describe(report);

    repeats_flush();
    if (report_bad_inputs(report) == 0)
        log_info("summary", "%s", counts);
    else if (cure)
        log_warn("summary", "%s (%s)", counts, cure);
    else
        log_warn("summary", "%s", counts);
}
