#include "dlq/groups.h"

#include "base/text.h"
#include "cli/table.h"

#define MAX_GROUPS 2000

static void free_group(void *data)
{
    struct letter_group *group = data;

    g_free(group->inbox);
    g_free(group->reason);
    g_free(group->type);
    g_string_free(group->error, true);
    g_free(group);
}

/* False if there is no room for the letter's group. */
static bool add_letter(GPtrArray *groups, GHashTable *by_id, const struct listing *letter,
                       const char *error)
{
    struct group_id id = group_of(letter, error);
    struct letter_group *group = g_hash_table_lookup(by_id, id.text);

    if (!group && groups->len >= MAX_GROUPS)
        return false;
    if (!group) {
        group = g_new0(struct letter_group, 1);
        group->id = id;
        group->inbox = g_strdup(letter->message.inbox);
        group->reason = g_strdup(letter->reason);
        group->type = g_strdup(letter->message.type);
        group->error = g_string_new(error);
        g_ptr_array_add(groups, group);
        g_hash_table_insert(by_id, group->id.text, group);
    }
    group_merge_error(group->error, error ? error : "");
    group->count++;
    group->latest_us = MAX(group->latest_us, letter->at_us);
    return true;
}

static int compare_groups(const void *a, const void *b)
{
    const struct letter_group *one = *(void *const *)a;
    const struct letter_group *other = *(void *const *)b;

    if (one->count != other->count)
        return one->count < other->count ? 1 : -1;
    return (one->latest_us < other->latest_us) - (one->latest_us > other->latest_us);
}

GPtrArray *groups_read(struct walk *walk, int64_t *others, GError **error)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GError) cause = NULL;

    *others = 0;
    walk->errors = 1;
    while (walk_next(walk, &cause)) {
        g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);

        for (guint i = 0; i < walk->page.listings->len; i++) {
            const struct listing *letter = page_at(&walk->page, i);

            *others += !add_letter(groups, by_id, letter, listing_last_error(letter, arena));
        }
        log_progress("%" G_GINT64_FORMAT " dead letters read", walk->count);
    }
    if (cause) {
        error_pass(error, &cause);
        return NULL;
    }
    g_ptr_array_sort(groups, compare_groups);
    return g_steal_pointer(&groups);
}

void group_append_json(GString *out, const struct letter_group *group)
{
    g_autofree char *error = gist_format(group->error->str, GROUP_ERROR_WIDTH);

    g_string_append_printf(out, "{\"group\":\"%s\",\"count\":%" G_GINT64_FORMAT, group->id.text,
                           group->count);
    text_append_member(out, "inbox", group->inbox);
    text_append_member(out, "reason", group->reason);
    text_append_member(out, "type", group->type);
    text_append_member(out, "error", *error ? error : NULL);
    time_append_member(out, "latest_at", group->latest_us);
    g_string_append_c(out, '}');
}
