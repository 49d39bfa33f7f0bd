#include "process/dispatch/relay.h"

#include "base/log.h"
#include "base/units.h"
#include "os/output.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define HELD_BYTES MIB           /* more of a line than this waits in a temporary file */
#define LONGEST_LINE (512 * MIB) /* a line that never ends is passed on in pieces of this size */

static struct {
    int failures[STDERR_FILENO + 1];
    bool mid_line; /* stdout's last byte was no newline */
    struct output_wait wait;
} output;

void relay_set_grace(int64_t ms)
{
    output.wait.give_up_ms = ms;
}

int relay_failure(void)
{
    return output.failures[STDOUT_FILENO];
}

int64_t relay_clock_ms(void)
{
    return clock_ms() - output.wait.stalled_ms;
}

static void put(int fd, struct span bytes)
{
    if (!output.failures[fd])
        output.failures[fd] = output_write(fd, bytes, &output.wait);
}

static void put_spill(struct relay *relay)
{
    char chunk[PIPE_BUF];
    size_t got;

    rewind(relay->spill);
    while ((got = fread(chunk, 1, sizeof chunk, relay->spill)) > 0)
        put(relay->to, (struct span){chunk, got});
    fclose(g_steal_pointer(&relay->spill));
    relay->spilt = 0;
}

/* Write the partial line and then `rest`, which ends in a newline unless it is empty. */
static void flush(struct relay *relay, struct span rest)
{
    bool is_stdout = relay->to == STDOUT_FILENO;

    log_clear_progress();
    /* On stdout, add a missing newline only if more follows, so a lone output is unchanged. */
    if (is_stdout && output.mid_line)
        put(relay->to, span_of("\n"));
    if (relay->spill)
        put_spill(relay);
    if (relay->partial) {
        put(relay->to, span_of_string(relay->partial));
        g_string_free(g_steal_pointer(&relay->partial), true);
    }
    put(relay->to, rest.length || is_stdout ? rest : span_of("\n"));
    if (is_stdout)
        output.mid_line = rest.length == 0;
}

static bool spill(struct relay *relay)
{
    GString *partial = relay->partial;

    if (!relay->spill)
        relay->spill = tmpfile();
    if (!relay->spill || relay->spilt > LONGEST_LINE ||
        write(fileno(relay->spill), partial->str, partial->len) != (ssize_t)partial->len) {
        if (relay->spill && ftruncate(fileno(relay->spill), (off_t)relay->spilt) != 0)
            output.failures[relay->to] = errno;
        return false;
    }
    relay->spilt += partial->len;
    g_string_truncate(partial, 0);
    return true;
}

void relay_write(struct relay *relay, struct span bytes)
{
    const char *newline = memrchr(bytes.data, '\n', bytes.length);
    struct span rest = span_between(newline ? newline + 1 : bytes.data, bytes.data + bytes.length);

    if (newline)
        flush(relay, span_between(bytes.data, rest.data));
    if (rest.length == 0)
        return;
    if (!relay->partial)
        relay->partial = g_string_new(NULL);
    span_append(relay->partial, rest);
    if (relay->partial->len >= HELD_BYTES && !spill(relay))
        relay_finish(relay);
}

void relay_finish(struct relay *relay)
{
    if (relay->partial)
        flush(relay, (struct span){0});
}
