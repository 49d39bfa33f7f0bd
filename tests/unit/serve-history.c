#include "serve/history.h"

/* Add a look at which the inbox `name`, the only one, has so many ready messages. */
static void look(struct history *history, const char *name, int64_t ready, int64_t now)
{
    struct status status = {.inbox = name, .depths = {[LISTING_READY] = ready}};
    g_autoptr(GArray) inboxes = g_array_new(false, false, sizeof status);

    g_array_append_val(inboxes, status);
    history_add(history, &(struct report){.inboxes = inboxes}, now);
}

static void assert_history(struct history *history, int64_t after, const char *expected)
{
    g_autoptr(GString) out = g_string_new(NULL);

    history_append_json(out, history, NULL, after);
    g_assert_cmpstr(out->str, ==, expected);
}

static void test_unchanged_looks_share_a_sample(void)
{
    struct history *history = history_new();

    for (int64_t now = 100; now <= 130; now += 10)
        look(history, "a", 7, now);
    look(history, "a", 7, 200);
    assert_history(history, 0,
                   "[{\"inbox\":\"a\",\"samples\":[[100,130,7,0,0,0,0,0],[200,200,7,0,0,0,0,0]]}]");
    assert_history(history, 131, "[{\"inbox\":\"a\",\"samples\":[[200,200,7,0,0,0,0,0]]}]");
    history_free(history);
}

static void test_keeps_an_hour(void)
{
    struct history *history = history_new();
    g_autoptr(GString) out = g_string_new(NULL);

    for (int64_t now = 0; now <= 10000; now += 10)
        look(history, "busy", now, now);
    history_append_json(out, history, "busy", 0);
    g_assert_true(g_str_has_prefix(out->str, "[{\"inbox\":\"busy\",\"samples\":[[6400,6400,6400,"));
    for (int64_t now = 10010; now <= 20000; now += 10)
        look(history, "idle", 0, now);
    assert_history(history, 0, "[{\"inbox\":\"idle\",\"samples\":[[16400,20000,0,0,0,0,0,0]]}]");
    history_free(history);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/history/unchanged-looks-share-a-sample-but-not-across-a-gap",
                    test_unchanged_looks_share_a_sample);
    g_test_add_func("/history/it-keeps-an-hour-and-forgets-a-dropped-inbox", test_keeps_an_hour);
    return g_test_run();
}
