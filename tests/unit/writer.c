#include "os/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void read_what_is_there(int fd, GString *received)
{
    char chunk[1000];
    ssize_t length = read(fd, chunk, sizeof chunk);

    if (length > 0)
        g_string_append_len(received, chunk, length);
}

/* `data` says whether the rest is written from the main loop, or by calling again. */
static void test_slow_reader(const void *data)
{
    g_autoptr(GString) expected = g_string_new(NULL);
    g_autoptr(GString) received = g_string_new(NULL);
    struct writer writer;
    int ends[2];

    g_assert_no_errno(pipe2(ends, O_NONBLOCK));
    writer_init(&writer, ends[1]);
    for (int i = 0; i < 300000; i++)
        g_string_append_printf(expected, "%d\n", i);
    g_string_append(writer.buffer, expected->str);
    (data ? writer_finish : writer_write)(&writer);
    g_assert_cmpuint(writer_backlog(&writer), >, 0);
    for (size_t turns = 0; received->len < expected->len && turns < expected->len; turns++) {
        read_what_is_there(ends[0], received);
        if (data)
            g_main_context_iteration(NULL, false);
        else
            writer_write(&writer);
    }
    g_assert_true(g_string_equal(received, expected));
    g_assert_cmpint(writer.fd, ==, data ? -1 : ends[1]);
    writer_clear(&writer);
    close(ends[0]);
}

static void test_reader_gone(void)
{
    struct writer writer;
    int ends[2];

    g_assert_no_errno(pipe2(ends, O_NONBLOCK));
    close(ends[0]);
    writer_init(&writer, ends[1]);
    g_string_append(writer.buffer, "dropped");
    writer_flush(&writer);
    g_assert_cmpint(writer.write_errno, ==, EPIPE);
    g_assert_cmpint(writer.fd, ==, -1);
    g_assert_cmpuint(writer_backlog(&writer), ==, 0);
    writer_clear(&writer);
}

static void test_inherited(void)
{
    struct writer writer;
    int ends[2];
    int parents;
    char byte;

    g_assert_no_errno(pipe(ends));
    parents = dup(ends[1]);
    writer_init_inherited(&writer, ends[1]);
    g_assert_true(fcntl(parents, F_GETFL) & O_NONBLOCK);
    writer_clear(&writer);
    g_assert_false(fcntl(parents, F_GETFL) & O_NONBLOCK);
    g_assert_no_errno(fcntl(ends[1], F_GETFD));
    close(parents);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    g_assert_cmpint(read(ends[0], &byte, 1), ==, 0);
    close(ends[0]);
    close(ends[1]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    g_test_add_data_func("/writer/a slow reader gets all from the main loop", "", test_slow_reader);
    g_test_add_data_func("/writer/a slow reader gets all from another loop", NULL,
                         test_slow_reader);
    g_test_add_func("/writer/output for a reader that is gone is dropped", test_reader_gone);
    g_test_add_func("/writer/an inherited descriptor keeps its flags and number", test_inherited);
    return g_test_run();
}
