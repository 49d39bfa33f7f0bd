/* A query's parameters, as the server reads them. */
#include "store/query.h"

#include "base/text.h"

#define ARRAY_HEADER_BYTES 20

void query_clear(struct query *query)
{
    for (int i = 0; i < query->count; i++) {
        if (query->owned & 1U << i)
            g_free((char *)query->values[i]);
    }
    query->count = 0;
    query->owned = 0;
    g_clear_pointer(&query->result, PQclear);
}

static void add(struct query *query, struct span value, bool binary, bool owned)
{
    g_assert(query->count < QUERY_MAX_PARAMETERS);
    query->values[query->count] = value.data;
    query->lengths[query->count] = (int)value.length;
    query->formats[query->count] = binary;
    query->owned |= (uint32_t)owned << query->count;
    query->count++;
}

void query_add_text(struct query *query, const char *text)
{
    add(query, (struct span){text, 0}, false, false);
}

void query_take_text(struct query *query, char *text)
{
    add(query, (struct span){text, 0}, false, true);
}

void query_add_integer(struct query *query, int64_t value)
{
    query_take_text(query, g_strdup_printf("%" G_GINT64_FORMAT, value));
}

void query_add_bool(struct query *query, bool value)
{
    query_add_text(query, value ? "t" : "f");
}

void query_add_time(struct query *query, int64_t us)
{
    GString *text = us ? g_string_new(NULL) : NULL;

    if (text)
        time_append(text, us);
    query_take_text(query, text ? g_string_free(text, false) : NULL);
}

void query_add_bytes(struct query *query, struct span bytes)
{
    add(query, bytes, true, false);
}

static int compare_seqs(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool is_sorted(const int64_t *seqs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (seqs[i - 1] > seqs[i])
            return false;
    }
    return true;
}

void query_add_seqs(struct query *query, GArray *seqs)
{
    const int64_t *seq = (const int64_t *)(void *)seqs->data;
    GString *text = g_string_new("{");

    if (!is_sorted(seq, seqs->len))
        g_array_sort(seqs, compare_seqs);
    for (size_t i = 0; i < seqs->len; i++) {
        g_string_append(text, i ? ",[" : "[");
        text_append_integer(text, seq[i]);
        while (i + 1 < seqs->len && seq[i + 1] <= seq[i] + 1)
            i++;
        g_string_append_c(text, ',');
        text_append_integer(text, seq[i]);
        g_string_append_c(text, ']');
    }
    g_string_append_c(text, '}');
    query_take_text(query, g_string_free(text, false));
}

static void append_int32(GString *out, int32_t value)
{
    uint32_t wire = GUINT32_TO_BE((uint32_t)value);

    g_string_append_len(out, (const char *)&wire, sizeof wire);
}

void array_add_null(struct array *array)
{
    if (array->bytes)
        append_int32(array->bytes, -1);
    array->length++;
}

void array_add_span(struct array *array, struct span value)
{
    /* Nothing is written until the first value, since most columns never have one. */
    if (!array->bytes) {
        array->bytes = g_string_new(NULL);
        g_string_set_size(array->bytes, ARRAY_HEADER_BYTES);
        for (int32_t i = 0; i < array->length; i++)
            append_int32(array->bytes, -1);
    }
    append_int32(array->bytes, (int32_t)value.length);
    span_append(array->bytes, value);
    array->length++;
}

void array_add_text(struct array *array, const char *text)
{
    if (text)
        array_add_span(array, span_of(text));
    else
        array_add_null(array);
}

void array_add_integer(struct array *array, int64_t value)
{
    uint64_t wire = GUINT64_TO_BE((uint64_t)value);

    array_add_span(array, (struct span){(const char *)&wire, sizeof wire});
}

void query_add_array(struct query *query, struct array *array)
{
    /* The header: one dimension, NULLs allowed, the element type, the length, the first index. */
    const uint32_t header[] = {GUINT32_TO_BE(1), GUINT32_TO_BE(1), GUINT32_TO_BE(array->type),
                               GUINT32_TO_BE((uint32_t)array->length), GUINT32_TO_BE(1)};
    struct span value = {0};

    if (array->bytes) {
        memcpy(array->bytes->str, header, ARRAY_HEADER_BYTES);
        value.length = array->bytes->len;
        value.data = g_string_free(g_steal_pointer(&array->bytes), false);
    }
    add(query, value, true, true);
}
