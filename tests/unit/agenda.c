/* Which runs of --sql share a transaction. */
#include "process/dispatch/agenda.h"

#define COUNT 6

static struct leased leased[COUNT];
static struct item items[COUNT];

/* Each message's key is one letter of `keys`, and a capital is another tenant's. */
static void begin(struct agenda *agenda, const char *keys)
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
    agenda_begin(agenda, batch);
}

/* `expected` is the seqs that the next transaction takes, a slash, and those that are stopped. */
static void assert_takes(struct agenda *agenda, const char *expected)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();
    g_autoptr(GString) found = g_string_new(NULL);

    agenda_take(agenda, stopped);
    for (guint i = 0; i < agenda->taken->len; i++)
        g_string_append_printf(found, "%d",
                               (int)((struct sql_run *)agenda->taken->pdata[i])->item->outcome.seq);
    g_string_append_c(found, '/');
    for (guint i = 0; i < stopped->len; i++)
        g_string_append_printf(found, "%d", (int)((struct item *)stopped->pdata[i])->outcome.seq);
    g_assert_cmpstr(found->str, ==, expected);
}

static void test_failure_stops_its_key(void)
{
    struct agenda agenda;

    agenda_init(&agenda, COUNT);
    begin(&agenda, "aabaAa");
    assert_takes(&agenda, "012345/");
    agenda_put_back(&agenda, 1);
    assert_takes(&agenda, "0/");
    agenda_note_commit(&agenda);
    assert_takes(&agenda, "1/");
    g_assert_true(agenda_stop_key(&agenda, &items[1]));
    agenda_drop(&agenda);
    assert_takes(&agenda, "24/35");
    g_assert_false(agenda_stop_key(&agenda, &items[3]));
    agenda_note_commit(&agenda);

    begin(&agenda, "aaaaaa");
    assert_takes(&agenda, "012345/");
    agenda_clear(&agenda);
}

static void test_failed_commit_is_halved(void)
{
    struct agenda agenda;

    agenda_init(&agenda, COUNT);
    begin(&agenda, "ababab");
    assert_takes(&agenda, "012345/");
    agenda_put_back(&agenda, COUNT);
    assert_takes(&agenda, "012/");
    agenda_put_back(&agenda, 3);
    assert_takes(&agenda, "0/");
    agenda_note_commit(&agenda);
    assert_takes(&agenda, "12/");
    agenda_clear(&agenda);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/agenda/a failure stops its key", test_failure_stops_its_key);
    g_test_add_func("/agenda/a failed commit is halved", test_failed_commit_is_halved);
    return g_test_run();
}
