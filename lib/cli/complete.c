#include "cli/complete.h"

#include "os/program.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* How long to spend looking up inbox names, while the person at the prompt waits. */
#define LOOKUP_SECONDS 5

struct command_line {
    const struct cli *cli;
    const char *word;                /* the one being completed */
    char *lead;                      /* the word's "--name=" prefix, or "" */
    const struct cli_option *option; /* the option whose value the word is, if any */
    const char *db;
    bool has_operand;
};

/* The last word may be empty, or in a quote that is still open. */
static char **read_words(void)
{
    static const char *const endings[] = {".", ".'", ".\""};
    g_autofree char *line = NULL;
    char **words = NULL;
    int count;

    if (getdelim(&line, &(size_t){0}, '\0', stdin) < 0)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && !words; i++) {
        g_autofree char *whole = g_strconcat(line, endings[i], NULL);

        if (g_shell_parse_argv(whole, &count, &words, NULL) && *words[count - 1])
            words[count - 1][strlen(words[count - 1]) - 1] = '\0';
    }
    return words;
}

/* The option that `word` names, as -x, --name or --name=VALUE, if it takes a value. */
static const struct cli_option *find_option(const struct cli *cli, const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "="));

    for (const struct cli_group *group = cli->groups; group->options; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            g_autofree char *spelling = g_strconcat("--", option->name, NULL);
            char letter[] = {'-', option->letter, '\0'};

            if (g_str_equal(name, spelling) || (option->letter && g_str_equal(word, letter)))
                return option->argument ? option : NULL;
        }
    }
    return NULL;
}

static void read_word(struct command_line *typed, const char *word)
{
    const struct cli_option *option = typed->option;
    const char *equals = strchr(word, '=');

    if (!option) {
        option = find_option(typed->cli, word);
        typed->has_operand |= word[0] != '-';
        if (!option || !equals) {
            typed->option = option;
            return;
        }
        word = equals + 1;
    }
    typed->option = NULL;
    if (g_str_equal(option->name, "db"))
        typed->db = word;
}

static void offer(const struct command_line *typed, const char *text, const char *help)
{
    g_autofree char *word = g_strconcat(typed->lead, text, NULL);

    if (g_str_has_prefix(word, typed->word) && !g_regex_match_simple("\\p{Cc}", text, 0, 0))
        printf("%s\t%s\n", word, help);
}

static void limit_time(void *data G_GNUC_UNUSED)
{
    alarm(LOOKUP_SECONDS);
}

static void offer_inboxes(const struct command_line *typed)
{
    g_autofree char *stat = program_find_tool("inbox-stat");
    g_autofree char *output = NULL;
    g_auto(GStrv) lines = NULL;

    g_unsetenv("INBOX_NAME");
    if (typed->db)
        g_setenv("INBOX_DB", typed->db, true);
    if (!stat ||
        !g_spawn_sync(NULL, (char *[]){stat, "--json", NULL}, NULL, G_SPAWN_STDERR_TO_DEV_NULL,
                      limit_time, NULL, &output, NULL, NULL, NULL))
        return;
    lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        json_t *inbox = json_loads(*line, 0, NULL);
        const char *name;

        if (json_unpack(inbox, "{s:s}", "inbox", &name) == 0)
            offer(typed, name, "inbox");
        json_decref(inbox);
    }
}

static void offer_values(const struct command_line *typed)
{
    const struct cli_option *option = typed->option;
    g_auto(GStrv) choices = g_strsplit(option->argument, "|", -1);

    if (g_str_equal(option->name, "inbox"))
        offer_inboxes(typed);
    if (g_str_equal(option->name, "db"))
        offer(typed, "local", "The private database");
    for (char **choice = choices; choices[1] && *choice; choice++)
        offer(typed, *choice, option->name);
}

static void offer_options(const struct command_line *typed)
{
    for (const struct cli_group *group = typed->cli->groups; group->options; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            g_autofree char *spelling = g_strconcat("--", option->name, NULL);

            offer(typed, spelling, option->help);
        }
    }
}

static void offer_commands(const struct command_line *typed)
{
    for (const struct cli_command *command = typed->cli->tool->commands; command->name; command++)
        offer(typed, command->name, command->help);
}

static void answer(const struct command_line *typed)
{
    bool is_operand = !typed->option && typed->word[0] != '-';

    if (typed->option ? typed->option->kind == CLI_FILE
                      : is_operand && !typed->cli->tool->commands) {
        puts("files");
        return;
    }
    puts("words");
    if (typed->option)
        offer_values(typed);
    else if (!is_operand)
        offer_options(typed);
    else if (!typed->has_operand)
        offer_commands(typed);
}

void complete_print(const struct cli *cli)
{
    g_auto(GStrv) words = read_words();
    struct command_line typed = {.cli = cli};
    char **word;
    bool is_joined;

    if (!words || !words[1])
        return;
    for (word = words + 1; word[1]; word++) {
        if (g_str_equal(*word, "--")) {
            puts(word[2] ? "files" : "commands");
            return;
        }
        read_word(&typed, *word);
    }
    typed.word = *word;
    is_joined = !typed.option && strchr(*word, '=') && find_option(cli, *word);
    if (is_joined)
        typed.option = find_option(cli, *word);
    typed.lead = g_strndup(*word, is_joined ? strcspn(*word, "=") + 1 : 0);
    answer(&typed);
    g_free(typed.lead);
}
