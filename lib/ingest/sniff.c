#include "ingest/sniff.h"

#include "base/scan.h"

#define SAMPLE_BYTES 4096
#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static const char utf16[] = "UTF-16, not UTF-8: pipe it through iconv -f UTF-16 -t UTF-8";
static const char utf32[] = "UTF-32, not UTF-8: pipe it through iconv -f UTF-32 -t UTF-8";

static const struct signature {
    const char *magic;
    size_t length;
    const char *problem;
} signatures[] = {
    {MAGIC("\x1f\x8b"), "compressed with gzip: pipe it through zcat"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd: pipe it through zstdcat"},
    {MAGIC("\xfd\x37zXZ"), "compressed with xz: pipe it through xzcat"},
    {MAGIC("BZh9"), "compressed with bzip2: pipe it through bzcat"},
    {MAGIC("PK\x03\x04"), "a zip archive or a spreadsheet: get the data out with unzip -p"},
    {MAGIC("\xff\xfe\0\0"), utf32},
    {MAGIC("\0\0\xfe\xff"), utf32},
    {MAGIC("\xff\xfe"), utf16},
    {MAGIC("\xfe\xff"), utf16},
};

/* JSON, like most text, begins with ASCII, which UTF-16 pairs with zeros. */
static const char *sniff_unmarked_utf16(struct span head)
{
    const char *bytes = head.data;

    if (head.length >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])
        return "UTF-16, not UTF-8: pipe it through iconv -f UTF-16LE -t UTF-8";
    if (head.length >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])
        return "UTF-16, not UTF-8: pipe it through iconv -f UTF-16BE -t UTF-8";
    return NULL;
}

/*
 * Whether the file looks like CSV: at least two rows have separators, no brackets appear up to the
 * first of them, and no line looks like JSON. The test is strict because a file whose first lines
 * are damaged, or are comments, is still worth reading.
 */
static bool is_table(struct span head)
{
    g_autofree char *sample = g_strndup(head.data, MIN(head.length, SAMPLE_BYTES));
    g_auto(GStrv) lines = g_strsplit_set(sample, "\r\n", -1);
    int rows = 0;

    for (char **line = lines; *line; line++) {
        struct span value;

        if (strspn(g_strstrip(*line), "{[") || (rows == 0 && strpbrk(*line, "{}[]")))
            return false;
        if (strpbrk(*line, ",;\t") && !scan_value(span_of(*line), &value, NULL))
            rows++;
    }
    return rows >= 2;
}

static const char *sniff_signature(struct span head)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++) {
        const struct signature *signature = &signatures[i];

        if (head.length >= signature->length &&
            memcmp(head.data, signature->magic, signature->length) == 0)
            return signature->problem;
    }
    return sniff_unmarked_utf16(head);
}

const char *sniff_text(struct span head)
{
    const char *problem = sniff_signature(head);
    struct span text = scan_trim(head);

    if (!problem && !memchr(head.data, '\n', head.length) && memchr(text.data, '\r', text.length))
        return "text whose lines end in CR alone: pipe it through tr '\\r' '\\n'";
    return problem;
}

const char *sniff(struct span head)
{
    const char *problem = sniff_signature(head);

    if (!problem && is_table(head))
        return "CSV or another table, not JSON: convert it, as with mlr --icsv --ojsonl cat, "
               "and use --raw; --format lines keeps each row as text";
    return problem;
}
