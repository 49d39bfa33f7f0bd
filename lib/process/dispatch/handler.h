/* A handler's or a hook's process, with its pipes and its clock, which keeps its timeout. */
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
    ENDING_CANCELLED, /* we stopped it for a reason of ours, so nothing it did is a failure */
};

struct ending {
    enum ending_kind kind;
    int code;          /* if it exited */
    const char *error; /* NULL if it exited 0, else the end of its stderr, how it ended, or both */
};

struct handler_events {
    /* Called with each line of verdicts. The line has no data if it was over the limit. */
    void (*line)(void *data, struct span line);

    /* Called when the process has ended and all its output is read. The handler is freed next. */
    void (*ended)(void *data, const struct ending *ending);
};

struct handler_pipe {
    struct handler *handler;
    int fd;
    guint watch;
    struct relay relay; /* unused on the pipe for verdicts */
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

/* Make the process time out `ms` from now, or never if `ms` is 0. */
void handler_set_clock(struct handler *handler, int64_t ms);

/*
 * Stop the process for a fault of its own, which `format` describes. Its later lines are ignored.
 */
void handler_condemn(struct handler *handler, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Stop the process for a reason that is no fault of its own. Its later lines are ignored. */
void handler_cancel(struct handler *handler);

/* Stop the processes that have timed out, and ask for a turn at the next deadline. */
void handlers_check_clocks(struct handlers *handlers, struct turn *turn);

/* Cancel every running process. Their later lines are ignored. */
void handlers_cancel(struct handlers *handlers, int64_t kill_after_ms);
