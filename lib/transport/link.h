/*
 * A link is a transport's connection to its broker. It is opened, driven from one poll loop, and
 * opened again with back-off when it fails. A driver is the code for one kind of broker.
 *
 * Once the link has been up, a service tries again after every error. Until then, and in a one-off
 * run (a run that ends by itself), the driver's error decides:
 *
 *   INBOX_ERROR_UNAVAILABLE  is tried again, by a one-off run for a few seconds.
 *   INBOX_ERROR_NOT_FOUND    means that a queue, exchange or topic does not exist. It is tried
 *                            again too, but a one-off run that has never been up ends with 78.
 *   INBOX_ERROR_SETUP        ends the run, unless it is a service that has already had to wait
 *                            after INBOX_ERROR_NOT_FOUND.
 *   The others               end the run, but see publisher.h for INBOX_ERROR_DATA.
 *
 * A broker may be a cluster. Connecting then fails only when every node has failed, with one error
 * for them all, and after a connection is lost the next node is the first to be tried.
 */
#pragma once

#include "transport/url.h"

/* How long a driver may wait for its broker to connect, or to answer a request. */
#define LINK_TIMEOUT_MS 5000

struct link;

struct link_driver {
    size_t size; /* of the driver's state, which is zeroed for each connection */

    /* Connect, for `owner`: a struct source or a struct publisher. It may block for seconds. */
    bool (*open)(void *state, struct link *link, void *owner, GError **error);

    /* Do what is due without blocking, and say what to wake for with link_wake_*(). */
    bool (*step)(void *state, GError **error);

    /* Called after every open(), even a failed one. It closes politely unless `link->failed`. */
    void (*close)(void *state);
};

struct link {
    const struct url *url;
    void *state;      /* NULL between connections */
    const char *peer; /* the other side's name in the log. A driver may change or clear it */
    bool up;
    bool failed;
    bool one_off; /* the run ends by itself, so it does not wait long for a broker */
    char *outage; /* why the last try failed; NULL once it is up again */

    /* Private. */
    const struct link_driver *driver;
    void *owner;
    bool was_up;
    bool was_missing;
    int failures;
    int outage_code;
    guint nodes;        /* 0 until the driver calls link_choose_node() */
    guint node;         /* the one in use, or the next to try */
    int64_t changed_ms; /* when it last came up or went down */
    int64_t retry_at_ms;
    GArray *polls;
    int64_t wait_ms;
};

/* For drivers, in open(). Which of a cluster's `count` nodes to connect to, from 0. */
guint link_choose_node(struct link *link, guint count);

/* For drivers. Mark the link as up, once the login has succeeded and the queue is found. */
void link_set_up(struct link *link);

/* For drivers and owners. Say what to wake for. Each call applies only to the next link_wait(). */
void link_wake_on(struct link *link, int fd, short events);
void link_wake_within(struct link *link, int64_t ms);

/* Read a positive number from an environment variable. If it is unset, leave `value` alone. */
bool link_variable(const char *name, int64_t *value, GError **error);

void link_init(struct link *link, const struct link_driver *driver, const struct url *url,
               void *owner);

/* Connect if it is time to, and let the driver work. After false, call link_recover(). */
bool link_step(struct link *link, GError **error);

/* Drop the connection and plan the next. False, with `error`, if `cause` ends the run. */
bool link_recover(struct link *link, GError **cause, GError **error);

/* Drop the connection, to open another at once. */
void link_reset(struct link *link);

/* Sleep until an event or a time that was given to link_wake_on() or link_wake_within(). */
void link_wait(struct link *link);

void link_clear(struct link *link);
