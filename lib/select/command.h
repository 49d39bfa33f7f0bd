/* The command-line handling that inbox-dlq, inbox-stat and inbox-ctl share. */
#pragma once

#include "select/apply.h"
#include "select/named.h"

/* The messages that a command selects. Declare it `g_auto(selection_t) selection = {0};`. */
typedef struct selection {
    struct filter filter;
    bool all;
    bool all_inboxes;
    bool dry_run;

    /* Set by selection_open(). */
    bool from_stdin;
    bool irreversible; /* it is for a purge or an erase */
    struct store *store;
    const char *inbox; /* NULL for all */
    GArray *seqs;      /* the seqs on stdin, once it has been read */
    int64_t foreign;   /* how many envelopes on stdin were of another inbox */
} selection_t;

/* --all, --all-inboxes and --dry-run, for a struct selection. */
extern const struct cli_option selection_options[];

/*
 * Fail with INBOX_ERROR_USAGE if one of the tool's own options was given and is not listed in
 * `allowed`, a list of words. There, FILTER stands for the filters and for a lone "-", and ID
 * allows any operands. `what` names the command.
 */
bool command_allows(const struct cli *cli, const char *what, const char *allowed, GError **error);

/* Prepare to read messages in `states`, of all inboxes unless one is named. */
bool selection_open(struct selection *selection, const struct cli *cli, unsigned states,
                    GError **error);

/* Prepare a change, which needs a filter, "-" or --all, and an inbox that exists. */
bool selection_open_change(struct selection *selection, const struct cli *cli,
                           enum change_kind kind, GError **error);

/* Set the store, read-only in a dry run, and the inbox, which must exist (NULL for all). */
bool selection_scope(struct selection *selection, const struct cli *cli, GError **error);

/* Read the seqs on stdin, as named_read() does. `visit` may be NULL. */
bool selection_read(struct selection *selection, named_visitor *visit, void *data, GError **error);

/* Read stdin, if the command line says so and it is still unread, and set up a walk. */
bool selection_walk(struct selection *selection, struct walk *walk, GError **error);

/* Print the messages as envelopes, or as a table. */
bool selection_list(struct selection *selection, bool as_table, GError **error);

/* Make the change, and report the outcome. */
bool selection_change(struct selection *selection, struct change *change, GError **error);

/* Fail with INBOX_ERROR_NOT_FOUND if stdin had envelopes of another inbox. */
bool selection_check_inbox(const struct selection *selection, GError **error);

/*
 * Report the count, as selection_change() does at its end. Fails as selection_check_inbox() does,
 * or with INBOX_ERROR_NOT_FOUND if messages were named and none was changed.
 */
bool selection_report(const struct selection *selection, const struct change *change,
                      GError **error);

void selection_clear(struct selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(selection_t, selection_clear)
