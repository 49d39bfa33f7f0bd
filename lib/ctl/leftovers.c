#include "ctl/leftovers.h"

#include "message/content.h"
#include "select/input.h"

struct leftovers {
    int64_t matching_ids; /* selected messages whose id or tenant holds a text of --contains */
    GArray *rivalries;    /* of struct rivalry: those of the selected messages */
};

struct leftovers *leftovers_new(void)
{
    struct leftovers *leftovers = g_new0(struct leftovers, 1);

    leftovers->rivalries = g_array_new(false, false, sizeof(struct rivalry));
    return leftovers;
}

void leftovers_free(struct leftovers *leftovers)
{
    g_array_unref(leftovers->rivalries);
    g_free(leftovers);
}

static bool has_matching_id(const struct message *message, const GPtrArray *texts)
{
    for (guint i = 0; texts && i < texts->len; i++) {
        if (content_identity_holds(message, texts->pdata[i]))
            return true;
    }
    return false;
}

bool leftovers_observe(void *data, const struct walk *walk, GError **error)
{
    struct leftovers *leftovers = data;

    for (guint i = 0; i < walk->page.listings->len; i++)
        leftovers->matching_ids +=
            has_matching_id(&page_at(&walk->page, i)->message, walk->filter->contains);
    return store_rivalries(walk->store, &walk->page, leftovers->rivalries, error);
}

/* The sorted seqs of the rivals (see struct rivalry) that were not selected themselves. */
static GArray *unselected_rivals(const GArray *rivalries)
{
    g_autoptr(GHashTable) selected = g_hash_table_new(g_int64_hash, g_int64_equal);
    GArray *seqs = g_array_new(false, false, sizeof(int64_t));

    for (guint i = 0; i < rivalries->len; i++)
        g_hash_table_add(selected, &g_array_index(rivalries, struct rivalry, i).seq);
    for (guint i = 0; i < rivalries->len; i++) {
        int64_t rival = g_array_index(rivalries, struct rivalry, i).rival;

        if (!g_hash_table_contains(selected, &rival))
            g_array_append_val(seqs, rival);
    }
    seqs_sort(seqs);
    return seqs;
}

static void warn_of_rival(const struct listing *rival)
{
    const struct message *message = &rival->message;

    if (g_strcmp0(rival->reason, "erased") == 0)
        return;
    if (rival->claimed_id)
        log_about(message_subject(message), LOG_LEVEL_WARNING, "conflict_left",
                  "not erased: '%s' in the inbox %s, a conflict that came with the id '%s' of a "
                  "selected message; it may be another person's",
                  message->id, message->inbox, rival->claimed_id);
    else
        log_about(message_subject(message), LOG_LEVEL_WARNING, "conflict_left",
                  "not erased: '%s' in the inbox %s, the first message with the id that a "
                  "selected conflict came with; it may be another person's",
                  message->id, message->inbox);
}

bool leftovers_report(const struct leftovers *leftovers, struct store *store, GError **error)
{
    g_autoptr(GArray) seqs = unselected_rivals(leftovers->rivalries);
    g_auto(walk_t) walk = {.store = store, .filter = &filter_everything, .seqs = seqs};
    g_autoptr(GError) cause = NULL;

    if (leftovers->matching_ids)
        log_warn("id_kept",
                 "the text of --contains is in the id or tenant of %" G_GINT64_FORMAT
                 " of these messages; erase keeps ids and tenants, and inbox-ctl prune --ids "
                 "deletes them",
                 leftovers->matching_ids);
    while (seqs->len && walk_next(&walk, &cause)) {
        for (guint i = 0; i < walk.page.listings->len; i++)
            warn_of_rival(page_at(&walk.page, i));
    }
    return !cause || error_pass(error, &cause);
}
