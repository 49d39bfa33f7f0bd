#include "transport/kafka/ranges.h"

#include "transport/kafka/assignment.h"

struct range {
    int64_t first;
    int64_t last;
};

static bool parse_number(char *text, int64_t *number)
{
    return g_ascii_isdigit(*g_strstrip(text)) &&
           g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, number, NULL);
}

static bool add_range(GArray *ranges, const char *text)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    struct range range;

    if (!ends[0] || !parse_number(ends[0], &range.first) ||
        !parse_number(ends[1] ? ends[1] : ends[0], &range.last))
        return false;
    g_array_append_val(ranges, range);
    return range.first <= range.last;
}

bool ranges_parse(const struct url *url, GArray **ranges, GError **error)
{
    /* An empty value, as from a variable that is not set, must not mean every partition. */
    const char *text = g_hash_table_lookup(url->parameters, "partitions");
    g_auto(GStrv) items = NULL;
    bool is_valid;

    if (!text)
        return true;
    *ranges = g_array_new(false, false, sizeof(struct range));
    items = g_strsplit(text, ",", -1);
    is_valid = *items;
    for (char **item = items; *item && is_valid; item++)
        is_valid = add_range(*ranges, *item);
    return is_valid ||
           error_set(error, INBOX_ERROR_USAGE,
                     "the URL's partitions must be numbers or ascending ranges, separated "
                     "by commas, such as 0-3 or 0-3,8");
}

bool ranges_select(const GArray *ranges, const char *topic, int count,
                   rd_kafka_topic_partition_list_t *list, GError **error)
{
    for (guint i = 0; i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);

        if (range.last >= count)
            return error_set(error, INBOX_ERROR_NOT_FOUND,
                             "Kafka's topic '%s' has no partition %d (its last is %d)", topic,
                             (int)MAX(range.first, count), count - 1);
        for (int64_t partition = range.first; partition <= range.last; partition++)
            partitions_find_or_add(list, topic, (int32_t)partition);
    }
    return true;
}
