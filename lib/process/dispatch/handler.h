/* A handler's or a hook's process, with its pipes and its clock. */
#pragma once

#include "os/child.h"
#include "os/lines.h"
#include "os/writer.h"
#include "process/dispatch/relay.h"
#include "process/options.h"
#include "process/work/turn.h"

/* Every process that runs. Set `options`, and leave the rest zero. */
struct handlers {
    const struct process_options *options;
    GQueue running;
};

enum ending_kind {
    ENDING_EXITED,
    ENDING_KILLED,
    ENDING_CONDEMNED, /* we stopped it for a fault of its own, such as a timeout */
    ENDING_CANCELLED, /* for a reason of ours, so whatever it did is no failure */
};

struct ending {
    enum ending_kind kind;
    int code;          /* if it exited */
    const char *error; /* unless it exited 0: what happened, and the end of its stderr */
};

struct handler_events {
    /* A line on its descriptor for verdicts, or one with no data for a line past the limit. */
    void (*line)(void *data, struct span line);

    /* After every line, and all its output. The handler is freed next. */
    void (*ended)(void *data, const struct ending *ending);
};

struct handler_pipe {
    struct handler *handler;
    int fd;
    guint watch;
    struct relay relay; /* not for verdicts */
};

struct handler {
    struct writer input;
    char *fault; /* why it was condemned */
    bool cancelled;

    /* Private. */
    struct handlers *all;
    const struct handler_events *events;
    void *data;
    struct child *child;
    struct handler_pipe pipes[CHILD_FDS]; /* by the child's descriptor; the first is unused */
    int verdict_fd;
    struct lines verdicts;
    GString *tail;       /* the end of its stderr */
    int64_t deadline_ms; /* on relay_clock_ms(); 0 for none */
    GList link;          /* in all->running */
};

/*
 * Start `argv`, whose first word is a path. Its clock starts too. A hook has no `events->line`,
 * and so no descriptor for verdicts. NULL if it never started.
 */
struct handler *handler_start(struct handlers *handlers, char *const *argv, char *const *envp,
                              const struct handler_events *events, void *data, GError **error);

/* Give it `ms` from now; 0 is for ever. */
void handler_set_clock(struct handler *handler, int64_t ms);

/* Stop it. Its later lines are ignored. */
void handler_condemn(struct handler *handler, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same, for a reason that is no fault of its own. */
void handler_cancel(struct handler *handler);

/* Stop those whose time is up, and ask for a turn when the next one's is. */
void handlers_check_clocks(struct handlers *handlers, struct turn *turn);

/* Stop them all. Their later lines are ignored. */
void handlers_cancel(struct handlers *handlers, int64_t kill_after_ms);
