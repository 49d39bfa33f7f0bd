#include "process/dispatch/answers.h"

#include "base/scan.h"
#include "process/dispatch/slot.h"
#include "process/trace/trace.h"
#include "process/work/sends.h"

#include <stdlib.h>

void answers_init(struct answers *answers, const GPtrArray *items, const char *inbox)
{
    *answers = (struct answers){items, inbox, g_new0(struct verdict, items->len),
                                .arena = g_string_chunk_new(256)};
}

void answers_clear(struct answers *answers)
{
    for (guint i = 0; answers->verdicts && i < answers->items->len; i++)
        g_free((char *)answers->verdicts[i].error);
    g_clear_pointer(&answers->verdicts, g_free);
    g_clear_pointer(&answers->arena, g_string_chunk_free);
    g_clear_pointer(&answers->shared, sends_free);
    g_clear_pointer(&answers->fault, g_free);
}

static int compare_seq(const void *seq, const void *item)
{
    int64_t theirs = (*(struct item *const *)item)->outcome.seq;

    return *(const int64_t *)seq < theirs ? -1 : *(const int64_t *)seq > theirs;
}

static bool keep(struct answers *answers, const struct verdict *verdict, GError **error)
{
    const GPtrArray *items = answers->items;
    void **found =
        verdict->seq ? bsearch(&verdict->seq, items->pdata, items->len, sizeof(void *), compare_seq)
                     : items->pdata;
    bool names_one = verdict->seq || items->len == 1;
    struct item *item = found ? *found : NULL;
    struct verdict *kept;

    if (item && names_one)
        slot_keep_result(item, verdict);
    if (verdict->outcome == VERDICT_NONE)
        return true;
    if (!item)
        return error_set(error, INBOX_ERROR_DATA, "seq %" G_GINT64_FORMAT " was not given to it",
                         verdict->seq);
    if (verdict->outcome == VERDICT_SEND) {
        sends_add(names_one ? &item->sends : &answers->shared, verdict->send, answers->inbox,
                  names_one || item->trace ? trace_parent(item) : NULL, &answers->sent_bytes);
        return true;
    }
    if (!names_one)
        return error_set(error, INBOX_ERROR_DATA, "a verdict in a batch needs its seq");
    kept = &answers->verdicts[found - items->pdata];
    g_free((char *)kept->error);
    *kept = *verdict;
    kept->seq = item->outcome.seq;
    kept->error = g_strdup(verdict->error);
    kept->result = (struct span){0};
    return true;
}

bool answers_read(struct answers *answers, struct span line)
{
    g_autoptr(GError) error = NULL;
    struct verdict verdict;

    if (answers->fault || (line.data && scan_trim(line).length == 0))
        return line.data;
    if (!verdict_parse(line, answers->arena, &verdict, &error) || !keep(answers, &verdict, &error))
        answers->fault = verdict_complaint(line, error);
    else if (answers->shared && answers->shared->fault)
        answers->fault = g_strdup(answers->shared->fault);
    g_string_chunk_clear(answers->arena);
    if (!answers->fault && answers->sent_bytes > SENDS_MAX_BYTES)
        answers->fault = g_strdup(SENDS_TOO_MANY);
    return line.data && answers->sent_bytes <= SENDS_MAX_BYTES;
}
