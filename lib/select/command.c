#include "select/command.h"

#include "base/log.h"
#include "cli/table.h"
#include "store/control.h"

#include <stdio.h>

#define FIELD(name) offsetof(struct selection, name)
#define LIST_WIDTH 200
#define ERROR_WIDTH 80

const struct cli_option selection_options[] = {
    {"all", 0, CLI_FLAG, FIELD(all), NULL, "Select every message that the command applies to"},
    {"all-inboxes", 0, CLI_FLAG, FIELD(all_inboxes), NULL, "Apply the command to every inbox"},
    {"dry-run", 'n', CLI_FLAG, FIELD(dry_run), NULL,
     "Print how many messages would be changed, and change nothing"},
    {0},
};

static const struct wording {
    const char *verb;
    const char *event;
    const char *object;
    const char *candidate;
} wordings[] = {
    [CHANGE_RETRY] = {"retry", "retried", "dead letter", "dead letter"},
    [CHANGE_REPLAY] = {"replay", "replayed", "message", "finished message that has its payload"},
    [CHANGE_PURGE] = {"purge", "purged", "dead letter", "dead letter"},
    [CHANGE_CANCEL] = {"cancel", "cancelled", "message",
                       "waiting message, or dead letter that blocks its key,"},
    [CHANGE_STOP] = {"cancel", "cancelled", "message",
                     "unfinished message, or dead letter that blocks its key,"},
    [CHANGE_ERASE] = {"erase", "erased", "message", "message"},
};

/* The common options, which cli_parse() adds, store their values in the struct cli. */
static bool is_common(const struct cli *cli, const struct cli_group *group)
{
    return group->values == cli;
}

bool command_allows(const struct cli *cli, const char *what, const char *allowed, GError **error)
{
    g_auto(GStrv) words = g_strsplit(allowed, " ", -1);
    const char *const *names = (const char *const *)words;
    char **operand = cli->operands;

    for (const struct cli_group *group = cli->groups; !is_common(cli, group); group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            if (cli_given(cli, option->name) &&
                !g_strv_contains(names, group->options == filter_options ? "FILTER" : option->name))
                return error_set(error, INBOX_ERROR_USAGE, "--%s cannot be used with %s",
                                 option->name, what);
        }
    }
    if (g_strv_contains(names, "ID"))
        return true;
    operand += g_strv_contains(names, "FILTER") && g_strcmp0(*operand, "-") == 0;
    if (!*operand && cli->program)
        operand = cli->program;
    return !*operand ||
           error_set(error, INBOX_ERROR_USAGE, "unexpected argument '%s'; name %s", *operand,
                     g_strv_contains(names, "FILTER") ? "a message with --id"
                                                      : "an inbox with --inbox");
}

static bool prepare(struct selection *selection, const struct cli *cli, unsigned states,
                    GError **error)
{
    selection->from_stdin = g_strcmp0(*cli->operands, "-") == 0;
    return filter_prepare(&selection->filter, states, error);
}

bool selection_open(struct selection *selection, const struct cli *cli, unsigned states,
                    GError **error)
{
    g_autoptr(GError) cause = NULL;

    selection->store = store_new_reader(cli->db);
    selection->inbox = cli->inbox;
    if (!prepare(selection, cli, states, error))
        return false;
    if (cli->inbox)
        g_strfreev(store_inboxes(selection->store, cli->inbox, &cause));
    if (!cause)
        return true;
    if (!error_is(cause, INBOX_ERROR_NOT_FOUND))
        return error_pass(error, &cause);
    /* The inbox may be about to be created, and an empty list is not a failure. */
    log_info("unknown_inbox", "%s", cause->message);
    return true;
}

bool selection_scope(struct selection *selection, const struct cli *cli, GError **error)
{
    g_auto(GStrv) names = NULL;
    g_autoptr(GError) cause = NULL;

    if (selection->all_inboxes && cli_given(cli, "inbox"))
        return error_set(error, INBOX_ERROR_USAGE, "give --inbox or --all-inboxes, not both");
    selection->store = selection->dry_run ? store_new_reader(cli->db) : store_new(cli->db);
    selection->inbox = selection->all_inboxes ? NULL : cli_inbox(cli);
    names = store_inboxes(selection->store, selection->inbox, &cause);
    if (!cli->inbox && error_is(cause, INBOX_ERROR_NOT_FOUND))
        return error_set(error, INBOX_ERROR_NOT_FOUND, "%s (give --inbox or --all-inboxes)",
                         cause->message);
    return names || error_pass(error, &cause);
}

bool selection_open_change(struct selection *selection, const struct cli *cli,
                           enum change_kind kind, GError **error)
{
    selection->irreversible = change_is_removal(kind);
    if (!prepare(selection, cli, change_states(kind), error) ||
        (selection->irreversible && !filter_check_removal(&selection->filter, error)))
        return false;
    if (!selection->all && !selection->from_stdin && !filter_is_given(&selection->filter))
        return error_set(error, INBOX_ERROR_USAGE,
                         "say what to %s: a filter such as --id, or - for the envelopes on stdin, "
                         "or --all",
                         wordings[kind].verb);
    return selection_scope(selection, cli, error);
}

bool selection_read(struct selection *selection, named_visitor *visit, void *data, GError **error)
{
    struct named named = {
        .store = selection->store,
        .inbox = selection->inbox,
        .irreversible = selection->irreversible,
        .visit = visit,
        .data = data,
    };

    selection->seqs = named_read(&named, error);
    selection->foreign = named.foreign;
    return selection->seqs;
}

bool selection_walk(struct selection *selection, struct walk *walk, GError **error)
{
    if (selection->from_stdin && !selection->seqs && !selection_read(selection, NULL, NULL, error))
        return false;
    walk->store = selection->store;
    walk->filter = &selection->filter;
    walk->inbox = selection->inbox;
    walk->seqs = selection->seqs;
    return true;
}

static void print_envelopes(const struct walk *walk)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (guint i = 0; i < walk->page.listings->len; i++) {
        listing_append(g_string_truncate(line, 0), page_at(&walk->page, i));
        json_line_print(line);
    }
}

static void add_rows(struct table *table, const struct walk *walk)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);

    for (guint i = 0; i < walk->page.listings->len; i++) {
        const struct listing *listing = page_at(&walk->page, i);
        const struct message *message = &listing->message;
        const char *error = listing_last_error(listing, arena);
        g_autofree char *gist = error ? gist_format(error, ERROR_WIDTH) : NULL;
        int64_t since_us = walk->filter->of_death ? listing->at_us : message->accepted_at_us;

        table_add_text(table, message->inbox);
        table_add_text(table, message->id);
        table_add_text(table, message->type);
        table_add_text(table, listing_state_names[listing->state]);
        table_add_text(table, listing->reason);
        table_add_count(table, message->attempt);
        table_add_age(table, (walk->extent.now_us - since_us) / 1000);
        table_add_text(table, gist);
    }
}

/* Each page is printed as a separate table, so that memory stays constant. */
static void print_table(const struct walk *walk)
{
    g_autoptr(table_t) table = table_new((const char *[]){"INBOX", "ID", "TYPE", "STATE", "REASON",
                                                          ">ATTEMPT", ">AGE", "ERROR", NULL});
    g_autoptr(GString) out = g_string_new(NULL);

    add_rows(table, walk);
    table_append(out, table, LIST_WIDTH);
    fputs(out->str, stdout);
}

bool selection_list(struct selection *selection, bool as_table, GError **error)
{
    g_auto(walk_t) walk = {.payloads = !as_table, .errors = as_table ? 1 : FIND_ALL_ERRORS};
    g_autoptr(GError) cause = NULL;

    if (!selection_walk(selection, &walk, error))
        return false;
    while (cli_flush() && walk_next(&walk, &cause))
        (as_table ? print_table : print_envelopes)(&walk);
    if (!cause && !walk.count)
        log_info("nothing_found", "no %s matches",
                 selection->filter.of_death ? "dead letter" : "message");
    return !cause || error_pass(error, &cause);
}

bool selection_check_inbox(const struct selection *selection, GError **error)
{
    return !selection->foreign ||
           error_set(error, INBOX_ERROR_NOT_FOUND,
                     "skipped %" G_GINT64_FORMAT
                     " message%s on stdin from an inbox other than '%s' "
                     "(give --inbox or --all-inboxes)",
                     selection->foreign, selection->foreign == 1 ? "" : "s", selection->inbox);
}

bool selection_report(const struct selection *selection, const struct change *change,
                      GError **error)
{
    const struct wording *wording = &wordings[change->kind];
    bool named = selection->filter.ids || (selection->seqs && selection->seqs->len);

    if (change->dry_run)
        printf("%" G_GINT64_FORMAT "\n", change->changed);
    log_info(change->dry_run ? "dry_run" : wording->event, "%" G_GINT64_FORMAT " %s%s %s%s",
             change->changed, wording->object, change->changed == 1 ? "" : "s",
             change->dry_run ? "would be " : "", wording->event);
    if (!selection_check_inbox(selection, error))
        return false;
    if (change->changed || change->dry_run || !named)
        return true;
    if (change->invalid || change->conflicts)
        return error_set(error, INBOX_ERROR_NOT_FOUND, "nothing to retry: only %s were selected",
                         change->invalid ? "invalid dead letters" : "conflicts");
    return error_set(error, INBOX_ERROR_NOT_FOUND,
                     "nothing to %s: no such %s in %s%s (%sinbox-stat --messages finds a message)",
                     wording->verb, wording->candidate,
                     selection->inbox ? "the inbox " : "any inbox",
                     selection->inbox ? selection->inbox : "",
                     selection->inbox ? "give --inbox if it is in another; " : "");
}

static void warn_of_skipped(const struct change *change)
{
    if (change->invalid)
        log_warn("invalid_skipped",
                 "skipped %" G_GINT64_FORMAT
                 " invalid dead letter%s, which must be edited and retried with --replace",
                 change->invalid, change->invalid == 1 ? "" : "s");
    if (change->conflicts)
        log_warn("conflict_skipped",
                 "skipped %" G_GINT64_FORMAT
                 " conflict%s, which may repeat a message that has already run; to retry one, give "
                 "its own id or --reason conflict",
                 change->conflicts, change->conflicts == 1 ? "" : "s");
    if (change->stripped)
        log_warn("payload_gone", "skipped %" G_GINT64_FORMAT " %s pruned, purged or erased",
                 change->stripped,
                 change->stripped == 1 ? "message whose payload was"
                                       : "messages whose payloads were");
    if (change->running)
        log_warn("running_skipped",
                 "skipped %" G_GINT64_FORMAT
                 " leased message%s; add --running to cancel leased messages too",
                 change->running, change->running == 1 ? "" : "s");
}

bool selection_change(struct selection *selection, struct change *change, GError **error)
{
    g_auto(walk_t) walk = {0};

    change->dry_run = selection->dry_run;
    if (!selection_walk(selection, &walk, error))
        return false;
    if (!change_apply(change, &walk, error)) {
        if (change->changed && !change->dry_run)
            g_prefix_error(error, "stopped after changing %" G_GINT64_FORMAT " message%s: ",
                           change->changed, change->changed == 1 ? "" : "s");
        return false;
    }
    warn_of_skipped(change);
    return selection_report(selection, change, error);
}

void selection_clear(struct selection *selection)
{
    filter_clear(&selection->filter);
    g_clear_pointer(&selection->seqs, g_array_unref);
    g_clear_pointer(&selection->store, store_free);
}
