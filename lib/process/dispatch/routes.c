#include "process/dispatch/routes.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct routes {
    const char *name; /* of the folder, as it was given */
    char *folder;     /* absolute, since a deploy may also replace the working directory */
    GHashTable *seen; /* from a file's name to its path */
};

/* NULL if the folder has no such file, and never had. */
static const char *look_up(struct routes *routes, const char *name)
{
    const char *seen = g_hash_table_lookup(routes->seen, name);
    g_autofree char *path = seen ? NULL : g_build_filename(routes->folder, name, NULL);
    struct stat file;

    if (seen || lstat(path, &file) != 0 || g_file_test(path, G_FILE_TEST_IS_DIR))
        return seen;
    g_hash_table_insert(routes->seen, g_strdup(name), path);
    return g_steal_pointer(&path);
}

static void look_up_all(struct routes *routes)
{
    g_autoptr(GDir) folder = g_dir_open(routes->folder, 0, NULL);

    for (const char *name; folder && (name = g_dir_read_name(folder));)
        look_up(routes, name);
}

struct routes *routes_new(const char *folder, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    struct routes *routes = g_new(struct routes, 1);
    bool is_relative = *folder && !g_path_is_absolute(folder);

    *routes = (struct routes){folder,
                              is_relative ? g_build_filename(here, folder, NULL) : g_strdup(folder),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (!routes_check(routes, error)) {
        routes_free(routes);
        return NULL;
    }
    look_up_all(routes);
    return routes;
}

void routes_free(struct routes *routes)
{
    g_hash_table_unref(routes->seen);
    g_free(routes->folder);
    g_free(routes);
}

bool routes_check(const struct routes *routes, GError **error)
{
    if (access(routes->folder, X_OK) != 0)
        return error_set(error, INBOX_ERROR_SETUP, "--handlers %s: %s", routes->name,
                         g_strerror(errno));
    return g_file_test(routes->folder, G_FILE_TEST_IS_DIR) ||
           error_set(error, INBOX_ERROR_SETUP, "--handlers %s: not a directory", routes->name);
}

static const char *look_up_message(struct routes *routes, const struct message *message)
{
    g_autoptr(GStringChunk) arena = g_string_chunk_new(64);
    const char *version = message_version(message, arena);
    g_autofree char *versioned =
        version && !strchr(version, '/') ? g_strconcat(message->type, "@", version, NULL) : NULL;
    const char *path = versioned ? look_up(routes, versioned) : NULL;

    return path ? path : look_up(routes, message->type);
}

const char *routes_find(struct routes *routes, const struct message *message, GError **error)
{
    const char *path;

    if (!message->type) {
        error_set(error, INBOX_ERROR_DATA, "the message has no type, which --handlers needs");
        return NULL;
    }
    if (message->type[0] == '.' || strchr(message->type, '/')) {
        error_set(error, INBOX_ERROR_DATA, "no handler for type '%s': a type is a name, not a path",
                  message->type);
        return NULL;
    }
    path = look_up_message(routes, message);
    if (!path && routes_check(routes, error))
        error_set(error, INBOX_ERROR_DATA, "no handler for type '%s': %s has no such file",
                  message->type, routes->name);
    return path;
}
