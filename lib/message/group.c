#include "message/group.h"

/*
 * In the text that is hashed, this byte ends each name and replaces each word that varies. It never
 * occurs in UTF-8.
 */
#define MARK "\xff"

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || (byte && strchr("_-@", byte)) || byte & 0x80;
}

/*
 * The length of the word at `text`, or 1 if no word starts there. A dot within a word belongs to
 * it, as in 19.99 or ada@example.org.
 */
static size_t piece_length(const char *text)
{
    const char *at = text;

    if (!is_word_byte(*at))
        return 1;
    while (is_word_byte(*at) || (*at == '.' && is_word_byte(at[1])))
        at++;
    return (size_t)(at - text);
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

struct group_id group_of(const struct listing *letter, const char *error)
{
    const struct message *message = &letter->message;
    g_autoptr(GString) shared = g_string_new(NULL);
    g_autofree char *digest = NULL;
    struct group_id id;

    g_string_printf(shared, "%s" MARK "%s" MARK "%s" MARK, message->inbox, letter->reason,
                    message->type ? message->type : "");
    for (const char *at = error ? error : ""; *at; at += piece_length(at)) {
        size_t start = shared->len;

        g_string_append_len(shared, at, (gssize)piece_length(at));
        if (varies(shared->str + start, message))
            g_string_append(g_string_truncate(shared, start), MARK);
    }
    digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, shared->str, (gssize)shared->len);
    g_strlcpy(id.text, digest, sizeof id.text);
    return id;
}

bool group_is_id(const char *text)
{
    return strlen(text) == GROUP_ID_LENGTH && strspn(text, "0123456789abcdef") == GROUP_ID_LENGTH;
}

void group_merge_error(GString *common, const char *error)
{
    g_autofree char *before = g_strdup(common->str);

    g_string_truncate(common, 0);
    for (const char *at = before; *at && *error;
         at += piece_length(at), error += piece_length(error)) {
        size_t length = piece_length(at);

        if (length == piece_length(error) && memcmp(at, error, length) == 0)
            g_string_append_len(common, at, (gssize)length);
        else
            g_string_append_c(common, '*');
    }
}
