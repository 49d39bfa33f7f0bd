/* Which runs of --sql share a transaction. */
#include "process/dispatch/runs.h"

#define COUNT 6

static struct leased leased[COUNT];
static struct item items[COUNT];

/* Each message's key is one letter of `keys`, and a capital is another tenant's. */
static void begin(struct runs *runs, const char *keys)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new();

    for (int i = 0; i < COUNT; i++) {
        leased[i].message = (struct message){
            .id = "id",
            .inbox = "default",
            .tenant = g_ascii_isupper(keys[i]) ? "other" : NULL,
            .key = g_ascii_tolower(keys[i]) == 'a' ? "a" : "b",
        };
        items[i] = (struct item){.outcome.seq = i, .leased = &leased[i]};
        g_ptr_array_add(batch, &items[i]);
    }
    runs_begin(runs, batch);
}

/* `expected` is the seqs that the next transaction takes, a slash, and those that are stopped. */
static void assert_takes(struct runs *runs, const char *expected)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();
    g_autoptr(GString) found = g_string_new(NULL);

    runs_take(runs, stopped);
    for (guint i = 0; i < runs->taken->len; i++)
        g_string_append_printf(found, "%d",
                               (int)((struct sql_run *)runs->taken->pdata[i])->item->outcome.seq);
    g_string_append_c(found, '/');
    for (guint i = 0; i < stopped->len; i++)
        g_string_append_printf(found, "%d", (int)((struct item *)stopped->pdata[i])->outcome.seq);
    g_assert_cmpstr(found->str, ==, expected);
}

static void test_failure_stops_its_key(void)
{
    struct runs runs;

    runs_init(&runs, COUNT);
    begin(&runs, "aabaAa");
    assert_takes(&runs, "012345/");
    runs_put_back(&runs, 1);
    assert_takes(&runs, "0/");
    runs_note_commit(&runs);
    assert_takes(&runs, "1/");
    g_assert_true(runs_stop_key(&runs, &items[1]));
    runs_drop(&runs);
    assert_takes(&runs, "24/35");
    g_assert_false(runs_stop_key(&runs, &items[3]));
    runs_note_commit(&runs);

    begin(&runs, "aaaaaa");
    assert_takes(&runs, "012345/");
    runs_clear(&runs);
}

static void test_failed_commit_is_halved(void)
{
    struct runs runs;

    runs_init(&runs, COUNT);
    begin(&runs, "ababab");
    assert_takes(&runs, "012345/");
    runs_put_back(&runs, COUNT);
    assert_takes(&runs, "012/");
    runs_put_back(&runs, 3);
    assert_takes(&runs, "0/");
    runs_note_commit(&runs);
    assert_takes(&runs, "12/");
    runs_clear(&runs);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/runs/a failure stops its key", test_failure_stops_its_key);
    g_test_add_func("/runs/a failed commit is halved", test_failed_commit_is_halved);
    return g_test_run();
}
