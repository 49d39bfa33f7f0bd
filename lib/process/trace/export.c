#include "process/trace/export.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "os/child.h"
#include "os/program.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define GATHER_MS 500
#define GATHER_BYTES (256 * KIB)
#define MOST_WAITING_BYTES (4 * MIB)
#define LAST_WAIT_MS 1000
#define CURL_TLS_FAILED 35

struct exporter {
    GString *opening; /* the part of a request that comes before its spans */
    GString *fresh;   /* spans, each after a comma */
    int64_t due_ms;
    FILE *file;

    char *curl; /* NULL without a collector */
    GString *settings;
    GString *unposted;
    struct child *posting;
    bool warned;
};

void export_append_attribute(GString *json, const char *key, const char *value)
{
    if (!value)
        return;
    g_string_append(json, json->str[json->len - 1] == '[' ? "{\"key\":" : ",{\"key\":");
    text_append_json(json, span_of(key));
    g_string_append(json, ",\"value\":{\"stringValue\":");
    text_append_json(json, span_of(value));
    g_string_append(json, "}}");
}

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}

/* A setting of the exporter: the one for traces, else the one for every signal. */
static const char *otlp_variable(const char *setting)
{
    g_autofree char *own = g_strconcat("OTEL_EXPORTER_OTLP_TRACES_", setting, NULL);
    g_autofree char *common = g_strconcat("OTEL_EXPORTER_OTLP_", setting, NULL);

    return variable(variable(own) ? own : common);
}

/* A variable of the form "a=1,b=2", with its values percent-encoded. */
static GHashTable *pairs_of(const char *text)
{
    GHashTable *pairs = g_uri_parse_params(text ? text : "", -1, ",", G_URI_PARAMS_NONE, NULL);

    return pairs ? pairs : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static GString *make_opening(void)
{
    g_autoptr(GHashTable) attributes = pairs_of(variable("OTEL_RESOURCE_ATTRIBUTES"));
    GString *json = g_string_new("{\"resourceSpans\":[{\"resource\":{\"attributes\":[");
    const char *service = variable("OTEL_SERVICE_NAME");
    GHashTableIter pairs;
    void *key;
    void *value;

    if (service || !g_hash_table_contains(attributes, "service.name"))
        g_hash_table_replace(attributes, g_strdup("service.name"),
                             g_utf8_make_valid(service ? service : "inbox-process", -1));
    for (g_hash_table_iter_init(&pairs, attributes); g_hash_table_iter_next(&pairs, &key, &value);)
        export_append_attribute(json, key, value);
    return g_string_append(json, "]},\"scopeSpans\":[{\"scope\":{\"name\":\"inbox-process\","
                                 "\"version\":\"" INBOX_VERSION "\"},\"spans\":[");
}

static void add_setting(GString *settings, const char *name, const char *value)
{
    g_autoptr(GString) quoted = g_string_new(value);

    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "\"", "\\\"", 0);
    g_string_append_printf(settings, "%s = \"%s\"\n", name, g_strdelimit(quoted->str, "\r\n", ' '));
}

/* The address and the headers may hold secrets, so curl reads them from a descriptor. */
static GString *make_settings(const char *url)
{
    g_autoptr(GHashTable) headers = pairs_of(otlp_variable("HEADERS"));
    const char *certificate = otlp_variable("CERTIFICATE");
    GString *settings =
        g_string_new("silent\nfail\ngloboff\nmax-time = 10\nproto = \"=http,https\"\n"
                     "data-binary = \"@-\"\nheader = \"Expect:\"\n"
                     "header = \"Content-Type: application/json\"\n");
    GHashTableIter pairs;
    void *key;
    void *value;

    add_setting(settings, "url", url);
    if (certificate)
        add_setting(settings, "cacert", certificate);
    for (g_hash_table_iter_init(&pairs, headers); g_hash_table_iter_next(&pairs, &key, &value);) {
        g_autofree char *header = g_strconcat(key, ": ", value, NULL);

        add_setting(settings, "header", g_strchug(header));
    }
    return settings;
}

/* OTEL_TRACES_EXPORTER is a list. A name that OpenTelemetry does not know is to be ignored. */
static bool is_otlp_chosen(void)
{
    static const char *const others[] = {"none",    "zipkin",      "console",
                                         "logging", "otlp/stdout", NULL};
    const char *list = variable("OTEL_TRACES_EXPORTER");
    g_autofree char *lower = g_ascii_strdown(list ? list : "otlp", -1);
    g_auto(GStrv) names = g_strsplit(lower, ",", -1);
    bool has_other = false;

    for (char **name = names; *name; name++) {
        if (g_str_equal(g_strstrip(*name), "otlp"))
            return true;
        if (g_strv_contains(others, *name))
            has_other = true;
        else
            log_warn("setting_ignored", "OTEL_TRACES_EXPORTER: '%s' is unknown, and is ignored",
                     *name);
    }
    return !has_other;
}

/*
 * The collector's URL, or NULL if nothing is to be posted. An endpoint with no scheme gets
 * https://, since curl would assume plain HTTP.
 */
static char *collector_url(void)
{
    const char *endpoint = otlp_variable("ENDPOINT");
    const char *disabled = variable("OTEL_SDK_DISABLED");
    GString *url;

    if (!endpoint || (disabled && g_ascii_strcasecmp(disabled, "true") == 0) || !is_otlp_chosen())
        return NULL;
    url = g_string_new(endpoint);
    if (g_ascii_strncasecmp(endpoint, "http://", 7) && g_ascii_strncasecmp(endpoint, "https://", 8))
        g_string_prepend(url, "https://");
    if (!variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        g_string_append(url, g_str_has_suffix(endpoint, "/") ? "v1/traces" : "/v1/traces");
    return g_string_free(url, false);
}

bool exporter_open(struct exporter **exporter, const char *path, GError **error)
{
    g_autofree char *url = collector_url();
    char *curl = url ? program_find("curl", NULL) : NULL;
    FILE *file = path ? fopen(path, "ae") : NULL;

    *exporter = NULL;
    if (path && !file) {
        g_free(curl);
        return error_set(error, INBOX_ERROR_IO, "cannot open %s: %s", path, g_strerror(errno));
    }
    if (url && !curl)
        log_warn("spans_dropped", "no spans go to the collector, since curl is not installed");
    if (!file && !curl)
        return true;
    if (file)
        setvbuf(file, NULL, _IONBF, 0); /* one write per line, as workers may share the file */
    *exporter = g_new(struct exporter, 1);
    **exporter = (struct exporter){make_opening(),
                                   g_string_new(NULL),
                                   .file = file,
                                   .curl = curl,
                                   .settings = make_settings(url ? url : ""),
                                   .unposted = g_string_new(NULL)};
    return true;
}

static void warn_once(struct exporter *exporter, const char *why)
{
    if (!exporter->warned)
        log_warn("spans_dropped", "some spans are lost: %s", why);
    exporter->warned = true;
}

static GString *make_request(const struct exporter *exporter, const GString *spans)
{
    GString *request = g_string_new(exporter->opening->str);

    g_string_append_len(request, spans->str + 1, (gssize)spans->len - 1);
    return g_string_append(request, "]}]}]}\n");
}

static void flush(struct exporter *exporter)
{
    g_autoptr(GString) request = exporter->file ? make_request(exporter, exporter->fresh) : NULL;

    if (request && fwrite(request->str, request->len, 1, exporter->file) != 1)
        warn_once(exporter, g_strerror(errno));
    if (exporter->curl && exporter->unposted->len > MOST_WAITING_BYTES)
        warn_once(exporter, "the collector is too slow");
    else if (exporter->curl)
        span_append(exporter->unposted, span_of_string(exporter->fresh));
    g_string_truncate(exporter->fresh, 0);
    exporter->due_ms = 0;
}

void exporter_add(struct exporter *exporter, struct span json)
{
    if (!exporter->due_ms)
        exporter->due_ms = clock_ms() + GATHER_MS;
    g_string_append_c(exporter->fresh, ',');
    span_append(exporter->fresh, json);
    if (exporter->fresh->len >= GATHER_BYTES)
        flush(exporter);
}

static void on_posted(int status, void *data)
{
    struct exporter *exporter = data;
    g_autofree char *ending = child_describe(status);
    g_autofree char *why = g_strdup_printf("the collector did not take them (curl: %s)", ending);

    exporter->posting = NULL;
    if (WIFEXITED(status) && WEXITSTATUS(status) == CURL_TLS_FAILED)
        warn_once(exporter, "TLS with the collector failed; for plain HTTP, begin its endpoint "
                            "with http://");
    else if (status != 0)
        warn_once(exporter, why);
}

static int file_of(const GString *text)
{
    int fd = memfd_create("spans", MFD_CLOEXEC);

    if (fd >= 0 && pwrite(fd, text->str, text->len, 0) != (ssize_t)text->len) {
        close(fd);
        return -1;
    }
    return fd;
}

static void post(struct exporter *exporter)
{
    g_autoptr(GString) request = make_request(exporter, exporter->unposted);
    char *argv[] = {exporter->curl, "--disable", "--config", "/dev/fd/3", NULL};
    struct child_plan plan = {
        argv[0], argv, NULL, {file_of(request), -1, -1, file_of(exporter->settings)}};
    g_autoptr(GError) error = NULL;

    g_string_truncate(exporter->unposted, 0);
    exporter->posting = child_spawn(&plan, on_posted, exporter, &error);
    if (error)
        warn_once(exporter, error->message);
    close(plan.fds[0]);
    close(plan.fds[3]);
}

int64_t exporter_step(struct exporter *exporter, int64_t now_ms)
{
    if (exporter->due_ms && now_ms >= exporter->due_ms)
        flush(exporter);
    if (exporter->unposted->len && !exporter->posting)
        post(exporter);
    return exporter->due_ms;
}

static gboolean on_last_wait_over(void *data)
{
    struct exporter *exporter = data;

    g_string_truncate(exporter->unposted, 0);
    if (exporter->posting)
        child_stop(exporter->posting, 0);
    return G_SOURCE_CONTINUE;
}

void exporter_close(struct exporter *exporter)
{
    guint timer = g_timeout_add(LAST_WAIT_MS, on_last_wait_over, exporter);

    for (exporter_step(exporter, G_MAXINT64); exporter->posting;
         exporter_step(exporter, G_MAXINT64))
        g_main_context_iteration(NULL, true);
    g_source_remove(timer);
    if (exporter->file)
        fclose(exporter->file);
    g_string_free(exporter->opening, true);
    g_string_free(exporter->fresh, true);
    g_string_free(exporter->settings, true);
    g_string_free(exporter->unposted, true);
    g_free(exporter->curl);
    g_free(exporter);
}
