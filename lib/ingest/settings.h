/* What a run of inbox-ingest was asked to do. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The values of these three enums are in the order of their options' choices. */
enum input_format {
    FORMAT_ENVELOPE,
    FORMAT_RAW,
    FORMAT_CLOUDEVENTS,
    FORMAT_MASSTRANSIT,
    FORMAT_LINES,
};

enum missing_id {
    MISSING_ID_REJECT,
    MISSING_ID_HASH,
    MISSING_ID_RANDOM,
};

enum printing {
    PRINT_RECEIPTS,
    PRINT_ACCEPTED,
    PRINT_NOTHING,
};

struct settings {
    const char *db;
    const char *inbox;
    const char *url;
    bool url_is_inherited; /* from INBOX_FROM */
    bool from_source;
    bool one_off; /* the run ends by itself, so it does not wait for a server for ever */

    int64_t batch_size;
    int64_t batch_wait_ms;
    int64_t max_bytes;
    int64_t limit;        /* 0 is none */
    int64_t idle_exit_ms; /* 0 is none */
    enum printing print;
    bool dry_run;
    bool keep_going;

    enum input_format format;
    bool raw;
    const char *each;   /* NULL if the option is not given */
    GPtrArray *id_from; /* NULL if not given, as are the next four */
    const char *type_from;
    const char *tenant_from;
    const char *key_from;
    const char *payload_from;
    enum missing_id missing_id;
    const char *id;
    const char *type;
    const char *tenant;
    const char *key;
    GPtrArray *headers; /* each is NAME=VALUE */
    int64_t priority;
    int64_t delay_ms;
    int64_t ttl_ms; /* 0 is none */
    bool supersede;
};

/* Whether each input is a payload and nothing more. */
static inline bool settings_reads_bare_payloads(const struct settings *settings)
{
    return !settings->from_source &&
           (settings->format == FORMAT_RAW || settings->format == FORMAT_LINES);
}
