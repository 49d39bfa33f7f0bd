#include "transport/http/webhook.h"

#include "base/text.h"
#include "message/foreign.h"
#include "message/path.h"
#include "transport/gzip.h"

#define FORM_TYPE "application/x-www-form-urlencoded"
#define FORM_FIELD "payload="

/* A shorter secret could be part of a header by chance, so it must match the whole value. */
#define MIN_SEARCHED_SECRET 8

/* The text at a path of the body, in `arena`, or NULL. */
static const char *text_at(struct span json, const char *const *path, GStringChunk *arena)
{
    struct span value;
    const char *text =
        json.length && path[0] && path_follow((char *const *)path, json, arena, &value)
            ? scan_text(value, arena, NULL)
            : NULL;

    return text && *text ? text : NULL;
}

char *webhook_challenge(const struct sender *sender, const struct request *request)
{
    static const char type[] = "url_verification";
    struct span body = span_of_string(request->body);
    g_autoptr(GStringChunk) arena = NULL;
    struct span json;

    if (!sender->sends_challenge || !memmem(body.data, body.length, type, strlen(type)))
        return NULL;
    arena = g_string_chunk_new(128);
    json = foreign_json(body);
    if (g_strcmp0(text_at(json, (const char *[]){"type", NULL}, arena), type) != 0)
        return NULL;
    return g_strdup(text_at(json, (const char *[]){"challenge", NULL}, arena));
}

/* `name` is in lower case. */
static bool names_credential(const struct sender *sender, const char *name)
{
    static const char *const marks[] = {
        "authoriz", "authentic", "cookie",  "signature",  "hmac",    "token",         "secret",
        "passw",    "api-key",   "apikey",  "api_key",    "jwt",     "auth-",         "access-key",
        "oidc",     "sas-key",   "session", "credential", "-bearer", "functions-key",
    };

    if (sender->proof_header[0] && g_ascii_strcasecmp(name, sender->proof_header[0]) == 0)
        return true;
    /* An attribute of an event is kept, whatever it is called. */
    if (g_str_has_prefix(name, "ce-"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(name, marks[i]))
            return true;
    }
    return g_str_has_suffix(name, "auth") || g_str_has_suffix(name, "-sig") ||
           g_str_has_suffix(name, "-sign");
}

static bool holds_secret(struct span value, const GPtrArray *secrets)
{
    for (guint i = 0; i < secrets->len; i++) {
        struct span secret = span_of(secrets->pdata[i]);

        if (secret.length >= MIN_SEARCHED_SECRET
                ? memmem(value.data, value.length, secret.data, secret.length) != NULL
                : text_is_secret(value, secret))
            return true;
    }
    return false;
}

/* Append the value, unquoted if it is an HTTP quoted string. */
static void append_unquoted(GString *out, struct span value)
{
    if (value.length < 2 || value.data[0] != '"' || value.data[value.length - 1] != '"') {
        span_append(out, value);
        return;
    }
    for (size_t i = 1; i + 1 < value.length; i++) {
        i += value.data[i] == '\\' && i + 2 < value.length;
        g_string_append_c(out, value.data[i]);
    }
}

/*
 * Decode an attribute as the HTTP binding of CloudEvents says. Some senders encode nothing, so a
 * value that cannot be decoded, such as 100%, is kept as it is.
 */
static void append_attribute(GString *out, struct span value)
{
    g_autofree char *decoded = NULL;

    append_unquoted(out, value);
    decoded = g_uri_unescape_string(out->str, NULL);
    if (decoded)
        g_string_assign(out, decoded);
}

/* Join the values of all headers named like the one at `position`. False if it is not the first. */
static bool join_values(const GArray *headers, guint position, GString *out)
{
    const struct request_header *all = (const void *)headers->data;

    for (guint i = 0; i < headers->len; i++) {
        if (g_ascii_strcasecmp(all[i].name, all[position].name) != 0)
            continue;
        if (i < position)
            return false;
        span_append(g_string_append(out, i > position ? ", " : ""), all[i].value);
    }
    return true;
}

/* Proxies change the letter case of header names, so names are stored in lower case. */
static void read_headers(const struct sender *sender, const GPtrArray *secrets,
                         const struct request *request, struct delivery *delivery)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) value = g_string_new(NULL);

    for (guint i = 0; i < request->headers->len; i++) {
        const struct request_header *header =
            &g_array_index(request->headers, struct request_header, i);

        g_string_ascii_down(g_string_assign(name, header->name));
        g_string_truncate(value, 0);
        if (g_str_has_prefix(name->str, "ce-"))
            append_attribute(value, header->value);
        else if (!join_values(request->headers, i, value))
            continue;
        if (!names_credential(sender, name->str) && !holds_secret(span_of_string(value), secrets))
            delivery_add_header(delivery, span_of_string(name),
                                delivery_bytes(delivery, span_of_string(value)));
    }
}

/* Whether this header keeps its meaning for a sender that has ids of its own. */
static bool is_senders_own(const struct sender *sender, const struct header *header,
                           const struct delivery_rules *rules, GStringChunk *arena)
{
    const char *name = header->name;
    const char *type = g_str_equal(name, "content-type") ? header_text(header, arena) : NULL;

    if (type && !foreign_parser_for(type) && !foreign_is_batch(type))
        return true;
    return (sender->may_send_events && (type || g_str_has_prefix(name, "ce-"))) ||
           g_str_equal(name, "traceparent") || g_str_equal(name, "tracestate") ||
           (rules->id_header && g_ascii_strcasecmp(name, rules->id_header) == 0);
}

/*
 * Whoever has seen a request can send it again with other headers, since those are not signed. So
 * the headers become facts (see delivery.h), which are stored but not interpreted. A header that
 * announces gzip is dropped unless the body really is gzip.
 */
static void disarm_headers(const struct sender *sender, struct span body,
                           const struct delivery_rules *rules, struct delivery *delivery)
{
    for (guint i = 0; i < delivery->headers->len; i++) {
        struct header *header = &g_array_index(delivery->headers, struct header, i);

        if (is_senders_own(sender, header, rules, delivery->arena))
            continue;
        if (!header_announces_gzip(header) || gzip_begins(body))
            delivery_add_fact(delivery, header->name, header->value);
        header->name = NULL;
    }
}

/* The JSON in a form's one field, as GitHub sends it unless it is told otherwise. */
static struct span open_form(const struct request *request, struct delivery *delivery)
{
    struct span body = span_of_string(request->body);
    g_autofree char *spaced = NULL;
    g_autofree char *field = NULL;

    if (!span_begins_like(request_header(request, "Content-Type"), FORM_TYPE) ||
        !span_begins_like(body, FORM_FIELD) || strlen(body.data) != body.length)
        return body;
    spaced = g_strdelimit(g_strdup(body.data + strlen(FORM_FIELD)), "+", ' ');
    field = g_uri_unescape_string(spaced, NULL);
    if (!field || !foreign_json(span_of(field)).length)
        return body;
    header_find(delivery->headers, "content-type")->value = span_of("\"application/json\"");
    return span_keep(delivery->arena, span_of(field));
}

static void read_identity(const struct sender *sender, const struct request *request,
                          struct span body, struct delivery *delivery)
{
    struct message *message = &delivery->message;
    struct span json = sender->id_member || sender->type_path[0] ? foreign_json(body) : span_of("");
    struct span id = request_either(request, sender->id_header);
    g_autoptr(GString) unquoted = g_string_new(NULL);

    message->id = text_at(json, (const char *[]){sender->id_member, NULL}, delivery->arena);
    message->type = text_at(json, sender->type_path, delivery->arena);
    if (!sender->id_is_own) {
        append_unquoted(unquoted, id);
        id = span_of_string(unquoted);
    }
    delivery_set(delivery, &message->id, "webhook_id", id);
    delivery_set(delivery, &message->type, "webhook_type",
                 request_either(request, sender->type_header));
}

struct span webhook_read(const struct sender *sender, const GPtrArray *secrets,
                         const struct request *request, const struct delivery_rules *rules,
                         struct delivery *delivery)
{
    struct span body = span_of_string(request->body);

    read_headers(sender, secrets, request, delivery);
    if (sender->may_send_form && !rules->exact && header_find(delivery->headers, "content-type"))
        body = open_form(request, delivery);
    read_identity(sender, request, body, delivery);
    delivery->most_events = REQUEST_MAX_MESSAGES;
    if (sender->id_is_own && !rules->trust_headers)
        disarm_headers(sender, body, rules, delivery);
    if (sender->id_is_own && !rules->id_header) {
        delivery->forced_id = delivery->message.id;
        delivery->message.drops_conflict = delivery->forced_id && sender_signs_id(sender);
    }
    return body;
}
