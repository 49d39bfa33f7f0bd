#include "select/input.h"

#include "base/scan.h"
#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

bool input_blame(int64_t number, GError **error)
{
    g_prefix_error(error, "stdin:%" G_GINT64_FORMAT ": ", number);
    return false;
}

static bool has_data(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, timeout_ms) != 0;
}

static bool read_line(struct input *input, struct span *line, GError **error)
{
    enum line_status status;

    if (!input->lines.buffer)
        lines_init(&input->lines, MESSAGE_MAX_LINE);
    while ((status = lines_next(&input->lines, line)) == LINE_NONE) {
        if (input->lines.ended || !has_data(input->never_blocks ? 0 : -1))
            return false;
        if (lines_read(&input->lines, STDIN_FILENO) < 0 && input->lines.ended)
            return error_set(error, INBOX_ERROR_IO, "cannot read stdin: %s", g_strerror(errno));
    }
    input->number++;
    if (status == LINE_TOO_LONG) {
        error_set(error, INBOX_ERROR_DATA, "the line is longer than the limit of 256 MiB");
        return input_blame(input->number, error);
    }
    if (line->length >= 3 && memcmp(line->data, BYTE_ORDER_MARK, 3) == 0)
        *line = span_between(line->data + 3, line->data + line->length);
    *line = scan_trim(*line);
    return true;
}

bool input_next(struct input *input, GStringChunk *arena, struct span *line,
                struct reference *reference, GError **error)
{
    do {
        if (!read_line(input, line, error))
            return false;
    } while (line->length == 0);
    if (!reference_parse(*line, arena, reference, error))
        return input_blame(input->number, error);
    reference->line = input->number;
    return true;
}

static int compare(const void *a, const void *b)
{
    int64_t difference = *(const int64_t *)a - *(const int64_t *)b;

    return (difference > 0) - (difference < 0);
}

void seqs_sort(GArray *seqs)
{
    int64_t *seq = (int64_t *)(void *)seqs->data;
    guint kept = 0;

    g_array_sort(seqs, compare);
    for (guint i = 0; i < seqs->len; i++) {
        if (kept == 0 || seq[i] != seq[kept - 1])
            seq[kept++] = seq[i];
    }
    g_array_set_size(seqs, kept);
}

void input_clear(struct input *input)
{
    lines_clear(&input->lines);
}
