#include "serve/choice.h"

#define WALK_MS 20000

#define FIELD(name) offsetof(struct choice, name)

static const struct cli_option choice_options[] = {
    {"seq", 0, CLI_LIST, FIELD(seq_texts), "SEQ", NULL},
    {"after", 0, CLI_TEXT, FIELD(after), "SEQ", NULL},
    {"within", 0, CLI_DURATION, FIELD(within_ms), "D", NULL},
    {0},
};

bool choice_read(struct choice *choice, const struct call *call, const struct cli_group *own,
                 GError **error)
{
    struct cli_group groups[2 + CHOICE_MOST_OWN + 1] = {{filter_options, &choice->filter},
                                                        {choice_options, choice}};

    for (size_t i = 0; i < CHOICE_MOST_OWN && own[i].options; i++)
        groups[2 + i] = own[i];
    choice->within_ms = WALK_MS;
    if (!call_read_query(call, &choice->cli, groups, error))
        return false;
    return choice->within_ms <= WALK_MS ||
           error_set(error, INBOX_ERROR_USAGE, "within must be 20s or less");
}

bool choice_begin_walk(struct choice *choice, const struct call *call, GError **error)
{
    struct walk *walk = &choice->walk;

    walk->store = call->store;
    walk->filter = &choice->filter;
    walk->inbox = call->inbox;
    walk->deadline_ms = clock_ms() + choice->within_ms;
    if (choice->after && !call_read_seq(choice->after, &walk->after, error))
        return false;
    if (choice->seq_texts && !(walk->seqs = call_read_seqs(choice->seq_texts, error)))
        return false;
    return !call->inbox || call_check_inbox(call, error);
}

void choice_clear(struct choice *choice)
{
    g_clear_pointer(&choice->walk.seqs, g_array_unref);
    walk_clear(&choice->walk);
    filter_clear(&choice->filter);
    cli_clear(&choice->cli);
}
