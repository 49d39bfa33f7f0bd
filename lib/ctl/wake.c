#include "ctl/wake.h"

#include "base/log.h"
#include "store/control.h"
#include "store/waking.h"

#include <stdio.h>

static bool is_by_scope(const struct filter *filter)
{
    struct filter rest = *filter;

    rest.tenants = rest.state_names = NULL;
    return !filter_is_given(&rest);
}

/*
 * The walk cannot tell which scheduled messages asked for a hold, so it returns them all, and this
 * file enforces the limit. Messages that are named by seq or id are also sought among the ready
 * ones, since they may be waiting only for a hold.
 */
bool wake_prepare(struct waking *waking, struct filter *filter, bool by_seq, GError **error)
{
    if (!filter_prepare(filter, FILTER_STATE(LISTING_RETRYING) | FILTER_STATE(LISTING_SCHEDULED),
                        error))
        return false;
    waking->is_by_scope = !by_seq && is_by_scope(filter);
    waking->scheduled = filter->state_names && filter->states & FILTER_STATE(LISTING_SCHEDULED);
    waking->room = filter->limit ? filter->limit : G_MAXINT64;
    filter->limit = 0;
    filter->states |= FILTER_STATE(LISTING_SCHEDULED);
    if ((by_seq || filter->ids) && !filter->state_names)
        filter->states |= FILTER_STATE(LISTING_READY);
    return true;
}

static void sort_page(const struct page *page, GArray *waiting, GArray *ready)
{
    for (guint i = 0; i < page->listings->len; i++) {
        const struct listing *listing = page_at(page, i);

        g_array_append_val(listing->state == LISTING_READY ? ready : waiting, listing->message.seq);
    }
}

static bool wake_messages(struct waking *waking, const struct walk *walk, GArray *seqs,
                          GError **error)
{
    g_array_set_size(seqs, (guint)MIN(seqs->len, waking->room));
    waking->room -= seqs->len;
    if (waking->seqs)
        g_array_append_vals(waking->seqs, seqs->data, seqs->len);
    if (seqs->len && !waking->dry_run)
        return store_make_due(walk->store, walk->inbox, seqs, waking->scheduled, &waking->woken,
                              error);
    waking->woken += seqs->len;
    return true;
}

/* Wake what the walk has just read, and add the holds that keep it waiting to `holds`. */
static bool wake_page(struct waking *waking, const struct walk *walk, GHashTable *holds,
                      GError **error)
{
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) ready = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(int64_t));

    sort_page(&walk->page, waiting, ready);
    if (!store_find_wakeable(walk->store, waiting, waking->scheduled, chosen, error) ||
        !wake_messages(waking, walk, chosen, error))
        return false;
    log_progress("%" G_GINT64_FORMAT " so far", waking->woken);
    g_array_append_vals(chosen, ready->data, ready->len);
    return chosen->len == 0 || store_find_holds_on(walk->store, walk->inbox, chosen, holds, error);
}

/* Set `holds` to the scopes of `only` that are among `all`, the inbox's holds. */
static void choose_named_holds(const GPtrArray *only, GHashTable *all, GHashTable *holds)
{
    g_hash_table_remove_all(holds);
    for (guint i = 0; i < only->len; i++) {
        if (g_hash_table_contains(all, only->pdata[i]))
            g_hash_table_add(holds, g_strdup(only->pdata[i]));
    }
}

/* Decide which holds end. On entry, `holds` has those that keep the woken messages waiting. */
static bool choose_holds(const struct waking *waking, const struct walk *walk, GHashTable *holds,
                         GError **error)
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (!store_find_holds_of(walk->store, walk->inbox, NULL, all, error))
        return false;
    if (waking->only_holds) {
        choose_named_holds(waking->only_holds, all, holds);
        return true;
    }
    if (waking->is_by_scope &&
        !store_find_holds_of(walk->store, walk->inbox, walk->filter->tenants, holds, error))
        return false;
    if (g_hash_table_contains(all, HOLD_SCOPE_INBOX) &&
        !g_hash_table_contains(holds, HOLD_SCOPE_INBOX))
        log_warn("still_held",
                 "the inbox %s stays on hold, because a message that was not woken asked for the "
                 "hold; wake --all ends it",
                 walk->inbox);
    return true;
}

static void note_scope(void *scope, G_GNUC_UNUSED void *value, void *scopes)
{
    g_ptr_array_add(scopes, g_strdup(scope));
}

bool wake_apply(struct waking *waking, struct walk *walk, GError **error)
{
    g_autoptr(GHashTable) holds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) cause = NULL;

    while (waking->room && walk_next(walk, &cause)) {
        if (!wake_page(waking, walk, holds, error))
            return false;
    }
    if (cause)
        return error_pass(error, &cause);
    if (!choose_holds(waking, walk, holds, error))
        return false;
    waking->holds_ended += g_hash_table_size(holds);
    if (waking->scopes)
        g_hash_table_foreach(holds, note_scope, waking->scopes);
    return waking->dry_run || g_hash_table_size(holds) == 0 ||
           store_end_holds(walk->store, walk->inbox, holds, error);
}

static bool report(const struct waking *waking, const struct selection *selection, GError **error)
{
    const char *would_be = selection->dry_run ? "would be " : "";
    bool has_names = selection->filter.ids || (selection->seqs && selection->seqs->len);

    if (selection->dry_run)
        printf("%" G_GINT64_FORMAT "\n", waking->woken);
    log_info(selection->dry_run ? "dry_run" : "woken",
             "%" G_GINT64_FORMAT " message%s %swoken, and %" G_GINT64_FORMAT " hold%s %sended",
             waking->woken, waking->woken == 1 ? "" : "s", would_be, waking->holds_ended,
             waking->holds_ended == 1 ? "" : "s", would_be);
    if (!selection_check_inbox(selection, error))
        return false;
    if (waking->woken || waking->holds_ended || selection->dry_run || !has_names)
        return true;
    return error_set(error, INBOX_ERROR_NOT_FOUND, "nothing to wake: %s",
                     waking->scheduled ? "no such message is scheduled (inbox-stat --messages "
                                         "finds a message)"
                                       : "no such message is retrying or held (to wake a scheduled "
                                         "one, add --state scheduled)");
}

static bool wake_inbox(struct waking *waking, struct selection *selection, const char *inbox,
                       GError **error)
{
    g_auto(walk_t) walk = {0};

    if (!selection_walk(selection, &walk, error))
        return false;
    walk.inbox = inbox;
    return wake_apply(waking, &walk, error);
}

bool wake_run(struct selection *selection, const struct cli *cli, GError **error)
{
    struct waking waking = {.dry_run = selection->dry_run};
    g_auto(GStrv) names = NULL;

    selection->from_stdin = g_strcmp0(*cli->operands, "-") == 0;
    if (!selection->all && !selection->from_stdin && !filter_is_given(&selection->filter))
        return error_set(error, INBOX_ERROR_USAGE,
                         "say what to wake: a filter such as --tenant, or - for the envelopes on "
                         "stdin, or --all");
    if (!wake_prepare(&waking, &selection->filter, selection->from_stdin, error) ||
        !selection_scope(selection, cli, error))
        return false;
    names = store_inboxes(selection->store, selection->inbox, error);
    for (char **name = names; name && *name; name++) {
        if (!wake_inbox(&waking, selection, *name, error))
            return false;
    }
    return names && report(&waking, selection, error);
}
