/*
 * witness FILE [TIMES]: a handler for all three ways to run, which appends what it does to FILE, as
 * "begin|ok|failed ID ATTEMPT PID". The payload's `ms` is how long a message takes, and its `act`
 * is ok, flaky (fails the first attempt), reject, poison (kills the handler), or hold-SCOPE (the
 * first attempt asks for a hold of a second). Every attempt sends a message with an id of its own
 * to the inbox "out", whatever it goes on to do.
 *
 * TIMES gets these lines, in microseconds since 1970. A handler may be slow or frozen, so it knows
 * only between which two times the worker started a message.
 *
 *     started ID EARLIEST LATEST
 *     ran ID FROM UNTIL
 */
#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define VERDICTS 3
#define HOLD "hold-"
#define START_TIME_FIELD 21 /* of /proc/self/stat, from 0 */

/* What has been read from stdin, and between which times its whole lines were sent. */
struct input {
    GString *text;
    gint64 empty_at_us;
    gint64 read_at_us;
};

struct task {
    const char *id;
    const char *act;
    json_int_t seq;
    int attempt;
    int ms;
};

static void record(int log, const char *event, const struct task *task)
{
    if (dprintf(log, "%s %s %d %d\n", event, task->id, task->attempt, getpid()) < 0)
        err(1, "cannot record");
}

static void record_times(int times, const char *event, const struct task *task, gint64 from_us,
                         gint64 until_us)
{
    if (times >= 0 && dprintf(times, "%s %s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n", event,
                              task->id, from_us, until_us) < 0)
        err(1, "cannot record");
}

/* When this process was forked, or up to a tick before. */
static gint64 birth_us(void)
{
    g_autofree char *stat = NULL;
    g_auto(GStrv) fields = NULL;
    gint64 now_us = g_get_real_time();
    struct timespec uptime;

    if (clock_gettime(CLOCK_BOOTTIME, &uptime) < 0 ||
        !g_file_get_contents("/proc/self/stat", &stat, NULL, NULL))
        errx(1, "cannot tell when this process began");
    fields = g_strsplit(stat, " ", -1);
    return now_us - uptime.tv_sec * G_USEC_PER_SEC - uptime.tv_nsec / 1000 +
           g_ascii_strtoll(fields[START_TIME_FIELD], NULL, 10) * G_USEC_PER_SEC /
               sysconf(_SC_CLK_TCK);
}

/* The length of the first line, once it is whole. 0 at the end. */
static size_t await_line(struct input *input)
{
    const char *end;

    while (!(end = strchr(input->text->str, '\n'))) {
        struct pollfd readable = {.fd = STDIN_FILENO, .events = POLLIN};
        gint64 now_us = g_get_real_time();
        char bytes[65536];
        ssize_t count;

        if (poll(&readable, 1, 20) <= 0) {
            input->empty_at_us = input->text->len ? input->empty_at_us : now_us;
            continue;
        }
        count = read(STDIN_FILENO, bytes, sizeof bytes);
        if (count <= 0)
            return 0;
        g_string_append_len(input->text, bytes, count);
        input->read_at_us = g_get_real_time();
    }
    return (size_t)(end - input->text->str) + 1;
}

static const char *outcome_of(const struct task *task)
{
    if (g_str_equal(task->act, "poison"))
        (void)raise(SIGKILL);
    if (g_str_equal(task->act, "reject"))
        return "dead";
    if (g_str_has_prefix(task->act, HOLD) && task->attempt == 1)
        return "snooze";
    return g_str_equal(task->act, "flaky") && task->attempt == 1 ? "retry" : "done";
}

static void handle(int log, int times, const struct input *input, const struct task *task)
{
    const char *outcome;

    record(log, "begin", task);
    record_times(times, "started", task, input->empty_at_us, input->read_at_us);
    dprintf(VERDICTS,
            "{\"seq\":%lld,\"send\":{\"inbox\":\"out\",\"id\":\"%s %d %d\","
            "\"payload\":{\"id\":\"%s\"}}}\n",
            task->seq, task->id, task->attempt, getpid(), task->id);
    g_usleep(task->ms * 1000UL);
    outcome = outcome_of(task);
    record(log, g_str_equal(outcome, "done") ? "ok" : "failed", task);
    record_times(times, "ran", task, input->read_at_us, g_get_real_time());
    if (g_str_equal(outcome, "snooze"))
        dprintf(VERDICTS, "{\"seq\":%lld,\"hold\":\"%s\",\"after\":1}\n", task->seq,
                task->act + strlen(HOLD));
    else
        dprintf(VERDICTS, "{\"seq\":%lld,\"outcome\":\"%s\"}\n", task->seq, outcome);
}

static int open_log(const char *path)
{
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);

    if (log < 0)
        err(1, "%s", path);
    return log;
}

int main(int argc, char **argv)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct input input = {.text = text, .empty_at_us = birth_us()};
    int log;
    int times;

    if (argc < 2 || argc > 3)
        errx(64, "usage: witness FILE [TIMES]");
    log = open_log(argv[1]);
    times = argv[2] ? open_log(argv[2]) : -1;
    for (size_t length; (length = await_line(&input)); g_string_erase(text, 0, (gssize)length)) {
        json_t *envelope = json_loadb(text->str, length, 0, NULL);
        struct task task;

        if (json_unpack(envelope, "{s:s, s:I, s:i, s:{s:s, s:i}}", "id", &task.id, "seq", &task.seq,
                        "attempt", &task.attempt, "payload", "act", &task.act, "ms", &task.ms))
            errx(1, "not a task: %s", text->str);
        handle(log, times, &input, &task);
        json_decref(envelope);
    }
    return 0;
}
