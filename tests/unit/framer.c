#include "generate.h"

#include "ingest/framer.h"

#define NO_LIMIT 1000000

/* Append each frame as "<LINE:TEXT>". */
static void collect(struct framer *framer, GString *seen)
{
    struct frame frame;

    while (framer_next(framer, &frame)) {
        g_string_append_printf(seen, "<%d:", (int)frame.line);
        if (frame.kind == FRAME_VALUE)
            span_append(seen, frame.text);
        else
            g_string_append(seen, frame.kind == FRAME_TOO_LONG ? "too long" : "open");
        g_string_append_c(seen, '>');
    }
}

static void check(const char *text, enum framing framing, int64_t limit, const char *expected)
{
    static const size_t chunks[] = {1, 2, 7, NO_LIMIT};
    size_t length = strlen(text);

    for (size_t i = 0; i < G_N_ELEMENTS(chunks); i++) {
        g_autoptr(framer_t) framer = framer_new(limit, framing);
        g_autoptr(GString) seen = g_string_new(NULL);

        for (size_t at = 0; at < length; at += chunks[i]) {
            framer_feed(framer, (struct span){text + at, MIN(chunks[i], length - at)});
            collect(framer, seen);
        }
        framer_end(framer);
        collect(framer, seen);
        g_assert_cmpstr(seen->str, ==, expected);
    }
}

/* Append `value` to `text`, and the frame that it should give to `expected`. */
static void add(GString *text, GString *expected, const char *value, int64_t limit)
{
    int line = 1;

    for (size_t i = 0; i < text->len; i++)
        line += text->str[i] == '\n';
    g_string_append_printf(expected, "<%d:%s>", line,
                           (int64_t)strlen(value) > limit ? "too long" : value);
    g_string_append(text, value);
}

static void valid_values_are_cut_right_in_any_layout(void)
{
    static const char *const gaps[] = {"\n", "\r\n", " ", "\n\n\t", "\n\xef\xbb\xbf", "\n\x1e"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) compact = g_string_new(NULL);
    g_autoptr(GString) spaced = g_string_new(NULL);

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);

        for (int count = 0; count < 4; count++) {
            generate_json(random, " \r\n\n", compact, spaced);
            g_string_append(text, PICK(random, gaps));
            add(text, expected, spaced->str, NO_LIMIT);
        }
        check(text->str, FRAMING_VALUES, NO_LIMIT, expected->str);
    }
}

static void an_array_of_envelopes_gives_its_elements_up_to_the_limit(void)
{
    static const char *const commas[] = {",", ",\n", "\n, ", " ,\r\n  "};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GString) compact = g_string_new(NULL);
    g_autoptr(GString) spaced = g_string_new(NULL);

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new("[\n");
        g_autoptr(GString) expected = g_string_new(NULL);
        int64_t limit = g_rand_int_range(random, 2, 80);

        add(text, expected, "{}", limit);
        for (int count = 0; count < 4; count++) {
            generate_json(random, " \n", compact, spaced);
            g_string_append(text, PICK(random, commas));
            add(text, expected, spaced->str, limit);
        }
        check(g_string_append(text, "]\n")->str, FRAMING_ENVELOPES, limit, expected->str);
    }
}

static void a_line_cut_short_takes_no_neighbour_with_it(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GString) good = g_string_new(NULL);
    g_autoptr(GString) cut = g_string_new(NULL);

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);
        int64_t limit;

        generate_json(random, "", good, cut);
        g_string_append_c(g_string_prepend(good, "{\"a\":"), '}');
        g_string_truncate(g_string_assign(cut, good->str),
                          (size_t)g_rand_int_range(random, 1, (int)good->len));
        limit = (int64_t)good->len;
        for (int count = 0; count < 6; count++) {
            bool is_cut = count % 2 && g_rand_boolean(random);

            add(text, expected, is_cut ? g_strchomp(cut->str) : good->str, limit);
            g_string_append(text, round % 2 ? "\r\n" : "\n");
        }
        check(text->str, round % 3 ? FRAMING_ENVELOPES : FRAMING_VALUES, limit, expected->str);
    }
}

static void a_piece_of_a_damaged_line_is_no_value(void)
{
    check("{\"a\":1},{\"a\":2}]}\n{}", FRAMING_VALUES, NO_LIMIT, "<1:{\"a\":1},{\"a\":2}]}><2:{}>");
    check("\"a\": 1}\n2030-01-01 up\n1,2", FRAMING_VALUES, NO_LIMIT,
          "<1:\"a\": 1}><2:2030-01-01 up><3:1,2>");
    check("17 {}\n{} }", FRAMING_ENVELOPES, NO_LIMIT, "<1:17 {}><2:{} }>");
}

static void a_pretty_value_that_is_cut_short_gives_no_inner_values(void)
{
    check("{\n  \"a\": [\n    {}\n{\n}", FRAMING_VALUES, NO_LIMIT,
          "<1:{\n  \"a\": [\n    {}><4:{\n}>");
}

static void only_an_array_that_begins_with_an_object_is_opened(void)
{
    check("[] [1,{}] [{},1]", FRAMING_ENVELOPES, NO_LIMIT, "<1:[1,{}]><1:{}><1:1>");
    check("\n[{},\n{\"a\"", FRAMING_ENVELOPES, NO_LIMIT, "<2:{}><3:{\"a\"><2:open>");
}

static void any_array_gives_its_elements_in_any_layout(void)
{
    static const char *const commas[] = {",", ",\n", "\n,", "\n,\n", " ,\r\n  "};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GString) compact = g_string_new(NULL);
    g_autoptr(GString) spaced = g_string_new(NULL);

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new("[]\n[");
        g_autoptr(GString) expected = g_string_new(NULL);
        int64_t limit = g_rand_int_range(random, 2, 80);

        for (int count = 0; count < 4; count++) {
            generate_json(random, " \n", compact, spaced);
            g_string_append(text, count ? PICK(random, commas) : "");
            add(text, expected, spaced->str, limit);
        }
        check(g_string_append(text, "]")->str, FRAMING_ELEMENTS, limit, expected->str);
    }
    check("[1,2\n[3]\n{} 4", FRAMING_ELEMENTS, NO_LIMIT, "<1:1><1:2><1:open><2:3><3:{}><3:4>");
}

static void lines_lose_only_their_marks_and_endings(void)
{
    check("\xef\xbb\xbf a \r\n\n \t\r\n{\"b\n\xef\xbb\xbf\n\x1e"
          "c\rd\r\r\n\xef\xbb",
          FRAMING_LINES, NO_LIMIT,
          "<1: a ><4:{\"b><6:\x1e"
          "c\rd\r><7:\xef\xbb>");
    check("abcd\r\nabcde\nabcdefghijkl\nabcd", FRAMING_LINES, 4,
          "<1:abcd><2:too long><3:too long><4:abcd>");
}

static void a_long_value_is_refused_before_it_ends(void)
{
    g_autoptr(framer_t) framer = framer_new(4, FRAMING_ENVELOPES);
    g_autoptr(GString) seen = g_string_new(NULL);

    framer_feed(framer, span_of("{\"a\":\"bcdef"));
    collect(framer, seen);
    g_assert_cmpstr(seen->str, ==, "<1:too long>");
    framer_feed(framer, span_of("}\"}\n{}\n"));
    collect(framer, seen);
    g_assert_cmpstr(seen->str, ==, "<1:too long><2:{}>");
}

static void a_pause_releases_a_closed_value_but_no_number(void)
{
    g_autoptr(framer_t) framer = framer_new(NO_LIMIT, FRAMING_VALUES);
    g_autoptr(GString) seen = g_string_new(NULL);

    for (const char *const *piece = (const char *const[]){"{}", " 1", "2\n", NULL}; *piece;
         piece++) {
        framer_feed(framer, span_of(*piece));
        framer_pause(framer);
        collect(framer, seen);
        g_string_append_c(seen, '.');
    }
    g_assert_cmpstr(seen->str, ==, "<1:{}>..<1:12>.");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST("framer", valid_values_are_cut_right_in_any_layout);
    ADD_TEST("framer", an_array_of_envelopes_gives_its_elements_up_to_the_limit);
    ADD_TEST("framer", a_line_cut_short_takes_no_neighbour_with_it);
    ADD_TEST("framer", a_piece_of_a_damaged_line_is_no_value);
    ADD_TEST("framer", a_pretty_value_that_is_cut_short_gives_no_inner_values);
    ADD_TEST("framer", only_an_array_that_begins_with_an_object_is_opened);
    ADD_TEST("framer", any_array_gives_its_elements_in_any_layout);
    ADD_TEST("framer", lines_lose_only_their_marks_and_endings);
    ADD_TEST("framer", a_long_value_is_refused_before_it_ends);
    ADD_TEST("framer", a_pause_releases_a_closed_value_but_no_number);
    return g_test_run();
}
