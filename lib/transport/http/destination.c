#include "transport/http/destination.h"

#include "transport/http/secret_file.h"
#include "transport/http/signature.h"
#include "transport/link.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_MS 30000
#define LEAST_SECRET 3 /* to hide anything shorter would garble every error */
#define LEAST_TOKEN 8  /* a shorter value in the query is not treated as a secret */

static void add_secret(struct destination *destination, const char *text)
{
    if (text && strlen(text) >= LEAST_SECRET)
        g_ptr_array_add(destination->secrets, g_strdup(text));
}

static void read_login(struct destination *destination, const struct url *url)
{
    g_autofree char *login = NULL;
    g_autofree char *encoded = NULL;

    if (!url->user)
        return;
    destination->user = url->user;
    destination->password = url->password ? url->password : "";
    login = g_strconcat(destination->user, ":", destination->password, NULL);
    encoded = g_base64_encode((const guchar *)login, strlen(login));
    add_secret(destination, destination->user);
    add_secret(destination, destination->password);
    add_secret(destination, encoded);
}

static void read_query(struct destination *destination, const char *target)
{
    const char *query = strchr(target, '?');
    g_auto(GStrv) pairs = g_strsplit(query ? query + 1 : "", "&", -1);

    for (char **pair = pairs; *pair; pair++) {
        const char *value = strchr(*pair, '=') ? strchr(*pair, '=') + 1 : *pair;

        if (strlen(value) >= LEAST_TOKEN)
            add_secret(destination, value);
    }
}

static bool check_ca_file(const struct destination *destination, GError **error)
{
    return !destination->ca_file || access(destination->ca_file, R_OK) == 0 ||
           error_set(error, INBOX_ERROR_SETUP, "cannot read the URL's cacertfile: %s",
                     g_strerror(errno));
}

static bool read_address(struct destination *destination, const struct url *url, GError **error)
{
    g_autofree char *text = NULL;

    if (!url->target)
        return error_set(error, INBOX_ERROR_USAGE,
                         "%s:// is for receiving; to send, give an http:// or https:// URL",
                         url->scheme);
    read_query(destination, url->target);
    destination->name = url->hosts;
    destination->address = curl_url();
    text = g_strconcat(url->scheme, "://", url->hosts, url->target, NULL);
    return (*url->hosts && !strpbrk(url->hosts, "/?#@") &&
            curl_url_set(destination->address, CURLUPART_URL, text, 0) == CURLUE_OK) ||
           error_set(error, INBOX_ERROR_USAGE,
                     "the URL has an invalid host or port, or a space (write a space as %%20)");
}

static bool read_dead_statuses(struct destination *destination, const struct url *url,
                               GError **error)
{
    static const int usual[] = {400, 413, 415, 422};
    const char *text = url_text(url, "dead_on");
    g_auto(GStrv) words = g_strsplit(text ? text : "", ",", -1);
    bool keeps_usual = true;

    for (char **word = words; *word; word++) {
        int64_t status;

        if (g_str_equal(g_strstrip(*word), "none"))
            keeps_usual = false;
        else if (g_ascii_string_to_signed(*word, 10, 300, HTTP_STATUSES - 1, &status, NULL))
            destination->is_dead[status] = true;
        else
            return error_set(error, INBOX_ERROR_USAGE,
                             "the URL's dead_on must be statuses from 300 to 599, such as 404,410");
    }
    for (size_t i = 0; keeps_usual && i < G_N_ELEMENTS(usual); i++)
        destination->is_dead[usual[i]] = true;
    return true;
}

static bool read_limits(struct destination *destination, const struct url *url, GError **error)
{
    const char *text = url_text(url, "timeout");
    int64_t longest_ms = G_MAXINT32;

    if (text && (!duration_parse(text, &destination->timeout_ms, NULL) || !destination->timeout_ms))
        return error_set(error, INBOX_ERROR_USAGE,
                         "the URL's timeout must be a duration above 0, such as 30s");
    if (!link_variable("INBOX_TIMEOUT_MS", &longest_ms, error))
        return false;
    destination->timeout_ms = MIN(destination->timeout_ms, longest_ms);
    return link_variable("INBOX_JOBS", &destination->jobs, error);
}

static bool read_choices(struct destination *destination, const struct url *url, GError **error)
{
    static const char *const formats[] = {"payload", "envelope", "cloudevents", NULL};
    static const char *const holds[] = {[HOLD_NONE] = "none",
                                        [HOLD_INBOX] = "inbox",
                                        [HOLD_TENANT] = "tenant",
                                        [HOLD_WORKER] = "worker",
                                        NULL};
    int format = POST_PAYLOAD;
    int hold = HOLD_TENANT;

    if (!url_choice(url, "format", formats, &format, error) ||
        !url_choice(url, "hold", holds, &hold, error))
        return false;
    destination->format = (enum post_format)format;
    destination->hold = (enum hold_scope)hold;
    return url_flag(url, "result", &destination->keeps_result, error);
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_header(struct destination *destination, char *line)
{
    char *value = strchr(line, ':');
    const char *last_word;

    if (value)
        *value++ = '\0';
    if (!value || !request_is_header_name(g_strchomp(line)))
        return "is not NAME: VALUE";
    if (!g_ascii_strcasecmp(line, "Content-Length") ||
        !g_ascii_strcasecmp(line, "Transfer-Encoding"))
        return "names a header that depends on each request's body";
    for (const char *at = g_strstrip(value); *at; at++) {
        if (g_ascii_iscntrl(*at) && *at != '\t')
            return "has a control character";
    }
    last_word = strrchr(value, ' ');
    add_secret(destination, value);
    add_secret(destination, last_word ? last_word + 1 : NULL);
    g_ptr_array_add(destination->headers, g_strconcat(line, ": ", value, NULL));
    return NULL;
}

static bool read_headers(struct destination *destination, const struct url *url, GError **error)
{
    const char *path = url_text(url, "headers_file");
    g_auto(GStrv) lines = path ? secret_file_read(path, "headers_file", error) : NULL;

    for (guint i = 0; lines && lines[i]; i++) {
        const char *fault = *lines[i] ? add_header(destination, lines[i]) : NULL;

        if (fault)
            return error_set(error, INBOX_ERROR_SETUP, "line %u of the URL's headers_file %s",
                             i + 1, fault);
    }
    return !path || destination->headers->len ||
           (lines && error_set(error, INBOX_ERROR_SETUP, "the URL's headers_file has no header"));
}

static bool read_secret(struct destination *destination, GError **error)
{
    g_autofree char *secret = g_strdup(g_getenv("INBOX_HTTP_SECRET"));

    if (!secret || !*g_strstrip(secret))
        return true;
    add_secret(destination, secret);
    if (signature_add_keys(destination->keys, sender_find("standard"), secret, error))
        return true;
    g_prefix_error(error, "INBOX_HTTP_SECRET: ");
    return false;
}

static int compare_lengths(const void *a, const void *b)
{
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

bool destination_init(struct destination *destination, const struct url *url, GError **error)
{
    static const char *const parameters[] = {"dead_on", "hold",         "result",     "timeout",
                                             "format",  "headers_file", "cacertfile", NULL};

    *destination = (struct destination){
        .ca_file = url_text(url, "cacertfile"),
        .jobs = 1,
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .headers = g_ptr_array_new_with_free_func(g_free),
        .keys = signature_keys_new(),
        .secrets = g_ptr_array_new_with_free_func(g_free),
    };
    read_login(destination, url);
    if (!read_address(destination, url, error) ||
        !url_check_parameters(url, parameters, (const char *[]){NULL}, error) ||
        !read_dead_statuses(destination, url, error) || !read_limits(destination, url, error) ||
        !read_choices(destination, url, error) || !read_headers(destination, url, error) ||
        !read_secret(destination, error) || !check_ca_file(destination, error))
        return false;
    g_ptr_array_sort(destination->secrets, compare_lengths);
    return true;
}

void destination_clear(struct destination *destination)
{
    curl_url_cleanup(destination->address);
    g_ptr_array_unref(destination->headers);
    g_ptr_array_unref(destination->keys);
    g_ptr_array_unref(destination->secrets);
}
