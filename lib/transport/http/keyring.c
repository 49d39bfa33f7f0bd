#include "transport/http/keyring.h"

#include "base/log.h"
#include "transport/http/secret_file.h"
#include "transport/http/signature.h"

static struct keyring empty_keyring(const struct sender *sender, const char *path)
{
    return (struct keyring){signature_keys_new(), g_ptr_array_new_with_free_func(g_free), sender,
                            .path = path};
}

static bool add_secret(struct keyring *keyring, const char *secret, GError **error)
{
    g_ptr_array_add(keyring->secrets, g_strdup(secret));
    return signature_add_keys(keyring->keys, keyring->sender, secret, error);
}

static bool read_file(struct keyring *keyring, GError **error)
{
    g_auto(GStrv) lines = secret_file_read(keyring->path, "secret_file", error);

    if (!lines)
        return false;
    for (guint i = 0; lines[i]; i++) {
        if (*lines[i] && !add_secret(keyring, lines[i], error)) {
            g_prefix_error(error, "line %u of the URL's secret_file: ", i + 1);
            return false;
        }
    }
    return keyring->keys->len ||
           error_set(
               error, INBOX_ERROR_SETUP,
               "the URL's secret_file has no secret (a line that begins with # is a comment)");
}

static bool read_variable(struct keyring *keyring, GError **error)
{
    g_autofree char *secret = g_strdup(g_getenv("INBOX_WEBHOOK_SECRET"));

    if (!secret || !*g_strstrip(secret))
        return error_set(error, INBOX_ERROR_SETUP,
                         "verify=%s needs the sender's secret: set INBOX_WEBHOOK_SECRET, or add "
                         "secret_file=PATH to the URL",
                         keyring->sender->name);
    if (add_secret(keyring, secret, error))
        return true;
    g_prefix_error(error, "INBOX_WEBHOOK_SECRET: ");
    return false;
}

bool keyring_init(struct keyring *keyring, const struct sender *sender, const struct url *url,
                  GError **error)
{
    *keyring = empty_keyring(sender, url_text(url, "secret_file"));
    if (sender->proof == PROOF_NONE)
        return true;
    return keyring->path ? read_file(keyring, error) : read_variable(keyring, error);
}

void keyring_refresh(struct keyring *keyring)
{
    g_autoptr(GError) error = NULL;
    struct keyring fresh;

    /* A named pipe would block. */
    if (!keyring->path || (g_file_test(keyring->path, G_FILE_TEST_EXISTS) &&
                           !g_file_test(keyring->path, G_FILE_TEST_IS_REGULAR)))
        return;
    fresh = empty_keyring(keyring->sender, keyring->path);
    if (read_file(&fresh, &error)) {
        keyring_clear(keyring);
        *keyring = fresh;
        return;
    }
    if (!keyring->is_stale)
        log_warn("secret_unreadable", "%s; the secrets that were last read stay in use",
                 error->message);
    keyring->is_stale = true;
    keyring_clear(&fresh);
}

void keyring_clear(struct keyring *keyring)
{
    g_clear_pointer(&keyring->keys, g_ptr_array_unref);
    g_clear_pointer(&keyring->secrets, g_ptr_array_unref);
}
