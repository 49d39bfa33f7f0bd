#include "store/arrival.h"

char *arrival_explain(const struct arrival *arrival)
{
    const struct message *message = &arrival->message;
    g_autofree char *inbox = g_shell_quote(message->inbox);
    g_autofree char *id = g_shell_quote(message->id);

    if (arrival->outcome == ARRIVAL_ERASED)
        return g_strdup_printf("the message with the id %s was erased, so nothing is kept of this "
                               "one, which has the same id",
                               id);
    if (arrival->outcome == ARRIVAL_CONFLICT_DROPPED)
        return g_strdup_printf(
            "conflict: a different message has the id %s; the earlier message is unchanged, and "
            "the new one is dropped, because the inbox or the envelope asks for that",
            id);
    return g_strdup_printf(
        "conflict: a different message has the id %s; the earlier message is unchanged, and the "
        "new one is kept as a dead letter (to see it: inbox-dlq list -i %s --reason conflict --id "
        "%s; to drop such messages: inbox-ctl set -i %s on-conflict=drop)",
        id, inbox, id, inbox);
}
