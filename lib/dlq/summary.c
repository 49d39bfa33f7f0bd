#include "dlq/summary.h"

#include "base/log.h"
#include "cli/table.h"

#include <stdio.h>

#define MAX_GROUPS 2000
#define ERROR_WIDTH 160
#define SUMMARY_WIDTH 320

struct letter_group {
    char *inbox;
    char *reason;
    char *type;
    GPtrArray *pieces; /* of its errors, with "*" where they differ */
    int64_t count;
    int64_t latest_us;
};

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || (byte && strchr("_-@", byte)) || byte & 0x80;
}

/* A point within a word belongs to it, as in 19.99 or ada@example.org. */
static const char *word_end(const char *at)
{
    while (is_word_byte(*at) || (*at == '.' && is_word_byte(at[1])))
        at++;
    return at;
}

/* Words, and the single bytes between them. */
static GPtrArray *split(const char *text)
{
    GPtrArray *pieces = g_ptr_array_new_with_free_func(g_free);

    while (*text) {
        const char *end = is_word_byte(*text) ? word_end(text) : text + 1;

        g_ptr_array_add(pieces, g_strndup(text, (size_t)(end - text)));
        text = end;
    }
    return pieces;
}

/* Random ids do not always have a digit, so the likes of cus_NffrFeUf and deadbeef count too. */
static bool looks_like_id(const char *word)
{
    const char *suffix = strrchr(word, '_');
    size_t length = strlen(word);

    return strpbrk(word, "0123456789@") || (length >= 8 && strspn(word, "abcdef-") == length) ||
           (suffix && strlen(suffix) > 8 && strpbrk(suffix, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
            strpbrk(suffix, "abcdefghijklmnopqrstuvwxyz"));
}

static bool varies(const char *piece, const struct message *message)
{
    return looks_like_id(piece) || g_str_equal(piece, message->id) ||
           g_strcmp0(piece, message->key) == 0;
}

/* What the members of a group share. Texts hold no byte 0xff. */
static char *signature(const struct listing *listing, const GPtrArray *pieces)
{
    const struct message *message = &listing->message;
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s\xff%s\xff%s\xff", message->inbox, listing->reason,
                    message->type ? message->type : "");
    for (guint i = 0; i < pieces->len; i++)
        g_string_append(text, varies(pieces->pdata[i], message) ? "\xff" : pieces->pdata[i]);
    return g_string_free(text, false);
}

static void free_group(void *data)
{
    struct letter_group *group = data;

    g_free(group->inbox);
    g_free(group->reason);
    g_free(group->type);
    g_ptr_array_unref(group->pieces);
    g_free(group);
}

static void merge(GPtrArray *common, const GPtrArray *pieces)
{
    for (guint i = 0; i < MIN(common->len, pieces->len); i++) {
        char *piece = common->pdata[i];

        if (!g_str_equal(piece, pieces->pdata[i]))
            g_strlcpy(piece, "*", 2);
    }
}

static void add_letter(GHashTable *groups, const struct listing *listing, const char *error)
{
    g_autoptr(GPtrArray) pieces = split(error ? error : "");
    g_autofree char *name = signature(listing, pieces);
    struct letter_group *group = g_hash_table_lookup(groups, name);

    if (!group && g_hash_table_size(groups) >= MAX_GROUPS)
        return;
    if (!group) {
        group = g_new0(struct letter_group, 1);
        group->inbox = g_strdup(listing->message.inbox);
        group->reason = g_strdup(listing->reason);
        group->type = g_strdup(listing->message.type);
        group->pieces = g_ptr_array_ref(pieces);
        g_hash_table_insert(groups, g_steal_pointer(&name), group);
    }
    merge(group->pieces, pieces);
    group->count++;
    group->latest_us = MAX(group->latest_us, listing->at_us);
}

static int compare_groups(const void *a, const void *b)
{
    const struct letter_group *one = a;
    const struct letter_group *other = b;

    if (one->count != other->count)
        return one->count < other->count ? 1 : -1;
    return (one->latest_us < other->latest_us) - (one->latest_us > other->latest_us);
}

static void add_row(struct table *table, const struct letter_group *group, int64_t now_us)
{
    g_autoptr(GString) error = g_string_new(NULL);
    g_autofree char *gist = NULL;

    for (guint i = 0; i < group->pieces->len; i++)
        g_string_append(error, group->pieces->pdata[i]);
    gist = gist_format(error->str, ERROR_WIDTH);
    table_add_count(table, group->count);
    table_add_text(table, group->inbox);
    table_add_text(table, group->reason);
    table_add_text(table, group->type);
    table_add_age(table, (now_us - group->latest_us) / 1000);
    table_add_text(table, *gist ? gist : NULL);
}

static void print_groups(GHashTable *groups, const struct walk *walk)
{
    g_autoptr(table_t) table =
        table_new((const char *[]){">COUNT", "INBOX", "REASON", "TYPE", ">LATEST", "ERROR", NULL});
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(groups), compare_groups);
    g_autoptr(GString) out = g_string_new(NULL);
    int64_t others = walk->count;

    for (const GList *item = sorted; item; item = item->next) {
        const struct letter_group *group = item->data;

        add_row(table, group, walk->extent.now_us);
        others -= group->count;
    }
    table_append(out, table, SUMMARY_WIDTH);
    if (others)
        g_string_append_printf(out, "and %" G_GINT64_FORMAT " in other groups\n", others);
    log_clear_progress();
    fputs(out->str, stdout);
}

bool summary_print(struct selection *selection, GError **error)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);
    g_auto(walk_t) walk = {.errors = 1};
    g_autoptr(GError) cause = NULL;

    if (!selection_walk(selection, &walk, error))
        return false;
    while (walk_next(&walk, &cause)) {
        g_autoptr(GStringChunk) arena = g_string_chunk_new(4096);

        for (guint i = 0; i < walk.page.listings->len; i++)
            add_letter(groups, page_at(&walk.page, i),
                       listing_last_error(page_at(&walk.page, i), arena));
        log_progress("%" G_GINT64_FORMAT " dead letters read", walk.count);
    }
    if (cause)
        return error_pass(error, &cause);
    print_groups(groups, &walk);
    if (!walk.count)
        log_info("nothing_found", "no dead letters");
    return true;
}
