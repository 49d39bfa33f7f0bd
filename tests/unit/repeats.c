#include "base/repeats.h"

#include <stdio.h>
#include <unistd.h>

#define PERIOD_MS 1000

static FILE *captured;

static int count_lines(const char *part)
{
    char line[512];
    int count = 0;

    rewind(captured);
    while (fgets(line, sizeof line, captured))
        count += strstr(line, part) != NULL;
    return count;
}

static void fail_messages(const char *event, int first, int last)
{
    for (int i = first; i <= last; i++) {
        g_autofree char *id = g_strdup_printf("m%d", i);

        repeats_about((struct log_subject){.id = id}, LOG_LEVEL_WARNING, event, "%s %s", event, id);
    }
}

static void test_flush(void)
{
    repeats_configure(3, G_MAXINT32);
    fail_messages("broke", 1, 50);
    fail_messages("burnt", 1, 4);
    g_assert_cmpint(count_lines("broke m"), ==, 3);
    g_assert_cmpint(count_lines("burnt m"), ==, 3);
    g_assert_cmpint(count_lines("notes_withheld"), ==, 1);
    repeats_flush();
    repeats_flush();
    g_assert_cmpint(count_lines("broke m"), ==, 4);
    g_assert_cmpint(count_lines("\"count\":47,\"message\":\"47 more in "), ==, 1);
    g_assert_cmpint(count_lines("\"id\":\"m50\""), ==, 1);
    g_assert_cmpint(count_lines("\"attempt\":0,\"message\":\"burnt m4\""), ==, 1);
}

static void test_timer(void)
{
    repeats_configure(1, PERIOD_MS);
    fail_messages("timed", 1, 5);
    while (count_lines("the latest: timed m5") == 0)
        g_main_context_iteration(NULL, true);
    g_usleep((gulong)2 * PERIOD_MS * 1000);
    fail_messages("timed", 6, 6);
    g_assert_cmpint(count_lines("\"message\":\"timed m6\""), ==, 1);
}

static void test_without_main_context(void)
{
    repeats_configure(1, PERIOD_MS);
    fail_messages("busy", 1, 3);
    g_usleep((gulong)2 * PERIOD_MS * 1000);
    fail_messages("busy", 4, 4);
    g_assert_cmpint(count_lines("the latest: busy m4"), ==, 1);
}

int main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp(NULL, &path, NULL);

    g_test_init(&argc, &argv, NULL);
    captured = fopen(path, "r");
    unlink(path);
    dup2(fd, STDERR_FILENO);
    log_init("test", LOG_JSON, false);
    g_test_add_func("/repeats/a flush counts all that was withheld, for each event", test_flush);
    g_test_add_func("/repeats/a sum comes by itself, and quiet earns a whole note", test_timer);
    g_test_add_func("/repeats/a sum that is late comes with the next note",
                    test_without_main_context);
    return g_test_run();
}
