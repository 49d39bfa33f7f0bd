#include "dlq/replace.h"

#include "base/log.h"
#include "dlq/edits.h"
#include "dlq/repair.h"
#include "select/input.h"

#include <math.h>

#define MAX_LOGGED 20

/*
 * The number of repairs is not known in advance. Multiples of this ratio, modulo 1, fill --spread
 * evenly for any number.
 */
#define GOLDEN_RATIO 0.6180339887498949

struct replace_run {
    struct selection *selection;
    struct change *change;
    bool exact_numbers;
    int64_t taken; /* letters that were found and repaired */
    int64_t refused;
    int64_t rounded; /* letters whose stored numbers were kept */
    int64_t duplicates;
    int64_t unqueued; /* repairs that were conflicts, or had an erased id */
    int64_t missing;
    struct edits *edits; /* the lines that are not yet applied */
    GHashTable *warned;  /* the names of unknown members that were warned of */

    /*
     * A batch of repairs to store. Their dead letters are of one inbox, and all invalid or all not.
     */
    const struct listing *leader; /* the dead letter of one repair; NULL if there are none */
    int64_t start_us;
    GArray *repairs;
    GArray *seqs;
    GArray *delays_ms;
};

/* Count a refused line, and log `why`, which already begins with the line number. */
static void refuse(struct replace_run *run, const GError *why)
{
    if (++run->refused <= MAX_LOGGED)
        log_warn("repair_refused", "%s", why->message);
}

static void log_outcome(struct replace_run *run, const struct arrival *repair)
{
    g_autofree char *why = NULL;

    run->duplicates += repair->outcome == ARRIVAL_DUPLICATE;
    if (repair->outcome == ARRIVAL_NEW || repair->outcome == ARRIVAL_DUPLICATE ||
        ++run->unqueued > MAX_LOGGED)
        return;
    why = arrival_explain(repair);
    log_about(message_subject(&repair->message), LOG_LEVEL_WARNING, "repair_conflict",
              "a repair will not run: %s", why);
}

static bool readmit(struct replace_run *run, const struct targets *targets, GError **error)
{
    struct arrival *repairs = (void *)run->repairs->data;

    if (!store_readmit(run->selection->store, targets, repairs, error))
        return false;
    for (size_t i = 0; i < targets->count; i++)
        log_outcome(run, &repairs[i]);
    run->change->changed += (int64_t)targets->count;
    return true;
}

static bool revise(struct replace_run *run, const struct targets *targets, GError **error)
{
    int64_t changed = 0;

    if (!store_revise(run->selection->store, targets, (void *)run->repairs->data, &changed, error))
        return false;
    run->missing += (int64_t)targets->count - changed;
    run->change->changed += changed;
    return true;
}

static bool store_repairs(struct replace_run *run, GError **error)
{
    struct targets targets = {
        .count = run->repairs->len,
        .seqs = (int64_t *)(void *)run->seqs->data,
        .start_us = run->start_us,
        .delays_ms = (int64_t *)(void *)run->delays_ms->data,
    };

    if (!run->leader)
        return true;
    targets.inbox = run->leader->message.inbox;
    if (run->change->dry_run)
        run->change->changed += (int64_t)targets.count;
    else if (!(listing_is_invalid(run->leader) ? readmit : revise)(run, &targets, error))
        return false;
    run->leader = NULL;
    g_array_set_size(run->repairs, 0);
    g_array_set_size(run->seqs, 0);
    g_array_set_size(run->delays_ms, 0);
    return true;
}

static bool shares_batch(const struct listing *one, const struct listing *other)
{
    return g_str_equal(one->message.inbox, other->message.inbox) &&
           listing_is_invalid(one) == listing_is_invalid(other);
}

/*
 * Check that the edit is for this dead letter. The id and the tenant are left to repair_message(),
 * since the repair of an invalid dead letter may change them.
 */
static bool is_of_letter(const struct edit *edit, const struct listing *letter, GError **error)
{
    struct reference reference = edit->reference;

    reference.id = reference.tenant = NULL;
    return reference_check(&reference, &letter->message, error);
}

static bool keep_numbers(const struct replace_run *run, const struct edit *edit,
                         const struct listing *letter, struct message *repair,
                         struct rounding *rounding, GError **error)
{
    if (run->exact_numbers ||
        repair_numbers(letter, edit->line, repair, run->edits->arena, rounding, error))
        return true;
    g_prefix_error(
        error,
        "ambiguous number (edit with a tool that preserves numbers, and give --exact-numbers): ");
    return false;
}

static void log_rounding(struct replace_run *run, const struct edit *edit,
                         const struct listing *letter, const struct rounding *rounding)
{
    g_autofree char *more = NULL;

    if (!rounding->count || ++run->rounded > MAX_LOGGED)
        return;
    if (rounding->count > 1)
        more = g_strdup_printf(", and likewise %u more", rounding->count - 1);
    log_about(message_subject(&letter->message), LOG_LEVEL_WARNING, "numbers_kept",
              "stdin:%" G_GINT64_FORMAT ": '%s' keeps its stored number %.60s, which the edit had "
              "only rounded to the double %.60s%s (--exact-numbers stores numbers as edited)",
              edit->reference.line, letter->message.id, rounding->stored.data,
              rounding->edited.data, more ? more : "");
}

static bool add_repair(struct replace_run *run, const struct listing *letter, GError **error)
{
    const struct edit *edit = edits_find(run->edits, letter);
    struct arrival repair = {.message = edit->message};
    int64_t delay_ms = change_delay_ms(run->change, fmod((double)run->taken * GOLDEN_RATIO, 1));
    g_autoptr(GError) why = NULL;
    struct rounding rounding = {0};

    if (!is_of_letter(edit, letter, &why) ||
        !keep_numbers(run, edit, letter, &repair.message, &rounding, &why) ||
        !repair_message(letter, &repair.message, run->edits->arena, &why)) {
        input_blame(edit->reference.line, &why);
        refuse(run, why);
        return true;
    }
    log_rounding(run, edit, letter, &rounding);
    if (run->leader && !shares_batch(run->leader, letter) && !store_repairs(run, error))
        return false;
    if (run->change->priority)
        repair.message.priority = (int32_t)*run->change->priority;
    if (listing_is_invalid(letter))
        repair.message.delay_ms = MAX(repair.message.delay_ms, delay_ms);
    run->leader = letter;
    run->taken++;
    g_array_append_val(run->repairs, repair);
    g_array_append_val(run->seqs, letter->message.seq);
    g_array_append_val(run->delays_ms, delay_ms);
    return true;
}

/* Find the dead letters for the pending edits, and replace them. */
static bool flush(struct replace_run *run, GError **error)
{
    g_auto(walk_t) walk = edits_walk(run->edits, run->selection);
    g_autoptr(GError) cause = NULL;

    walk.count = run->taken; /* toward --limit */
    run->missing += walk.seqs->len;
    while (walk_next(&walk, &cause)) {
        run->start_us = walk.extent.now_us;
        run->missing -= walk.page.listings->len;
        for (guint i = 0; i < walk.page.listings->len; i++) {
            if (!add_repair(run, page_at(&walk.page, i), error))
                return false;
        }
        if (!store_repairs(run, error))
            return false;
    }
    edits_drop(run->edits);
    log_progress("%" G_GINT64_FORMAT " so far", run->change->changed);
    return !cause || error_pass(error, &cause);
}

static void warn_of_unknown(struct replace_run *run, const GPtrArray *names)
{
    for (guint i = 0; i < names->len && g_hash_table_size(run->warned) < MAX_LOGGED; i++) {
        const char *name = names->pdata[i];

        if (g_hash_table_add(run->warned, g_strdup(name)))
            log_warn("unknown_member", "%.80s is not an envelope member, so it is kept in headers",
                     name);
    }
}

static void add_edit(struct replace_run *run, struct span line, const struct reference *reference)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    g_autoptr(GError) why = NULL;

    if (reference_is_foreign(reference, run->selection->inbox)) {
        run->selection->foreign++;
    } else if (edits_add(run->edits, line, reference, unknown, &why)) {
        warn_of_unknown(run, unknown);
    } else {
        input_blame(reference->line, &why);
        refuse(run, why);
    }
}

/* The output of jq without -c. Every later line would be refused too, so one error is enough. */
static bool is_pretty_printed(const struct input *input, struct span line)
{
    return input->number == 1 && span_is(line, "{");
}

static bool read_edits(struct replace_run *run, GError **error)
{
    g_auto(input_t) input = {0};
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);

    for (;; g_string_chunk_clear(arena)) {
        g_autoptr(GError) cause = NULL;
        struct span line = {0};
        struct reference reference;

        if (input_next(&input, arena, &line, &reference, &cause))
            add_edit(run, line, &reference);
        else if (error_is(cause, INBOX_ERROR_DATA) && !is_pretty_printed(&input, line))
            refuse(run, cause);
        else
            return cause ? error_pass(error, &cause) : flush(run, error);
        if (edits_are_full(run->edits) && !flush(run, error))
            return false;
    }
}

static bool report(const struct replace_run *run, GError **error)
{
    const struct change *change = run->change;
    bool unfiltered = !filter_is_given(&run->selection->filter);

    if (run->rounded > MAX_LOGGED)
        log_warn("numbers_kept",
                 "and %" G_GINT64_FORMAT " more dead letters keep their stored numbers",
                 run->rounded - MAX_LOGGED);
    if (run->unqueued > MAX_LOGGED)
        log_warn("repair_conflict", "and %" G_GINT64_FORMAT " more repairs will not run",
                 run->unqueued - MAX_LOGGED);
    if (run->duplicates)
        log_warn("repair_duplicate",
                 "purged %" G_GINT64_FORMAT " %s: the inbox already has the repaired message",
                 run->duplicates,
                 run->duplicates == 1 ? "dead letter as a duplicate"
                                      : "dead letters as duplicates");
    if (!selection_report(run->selection, change, error))
        return false;
    if (run->refused)
        return error_set(error, INBOX_ERROR_DATA,
                         "refused %" G_GINT64_FORMAT " line%s of stdin, and changed nothing for %s",
                         run->refused, run->refused == 1 ? "" : "s",
                         run->refused == 1 ? "it" : "them");
    /* Without this error, the user would assume that a dropped edit had been stored. */
    return !(run->missing && unfiltered) ||
           error_set(error, INBOX_ERROR_NOT_FOUND, "did not replace %" G_GINT64_FORMAT " %s",
                     run->missing,
                     run->missing == 1 ? "message on stdin that is not a dead letter"
                                       : "messages on stdin that are not dead letters");
}

bool replace_run(struct selection *selection, struct change *change, bool exact_numbers,
                 GError **error)
{
    g_autoptr(edits_t) edits = edits_new();
    g_autoptr(GHashTable) warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) repairs = g_array_new(false, false, sizeof(struct arrival));
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) delays_ms = g_array_new(false, false, sizeof(int64_t));
    struct replace_run run = {
        .selection = selection,
        .change = change,
        .exact_numbers = exact_numbers,
        .edits = edits,
        .warned = warned,
        .repairs = repairs,
        .seqs = seqs,
        .delays_ms = delays_ms,
    };

    change->dry_run = selection->dry_run;
    return read_edits(&run, error) && report(&run, error);
}
