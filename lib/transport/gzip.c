#include "transport/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define CHUNK_BYTES 65536
#define TOO_LONG "is longer than --max-bytes"

bool gzip_begins(struct span bytes)
{
    return bytes.length >= 2 && memcmp(bytes.data, "\x1f\x8b", 2) == 0;
}

/* Streams that follow each other are one body, as they are for gzip(1). */
static bool inflate_all(z_stream *stream, size_t limit, GString *out, GError **error)
{
    char chunk[CHUNK_BYTES];
    int status;

    do {
        stream->next_out = (Bytef *)chunk;
        stream->avail_out = sizeof chunk;
        status = inflate(stream, Z_NO_FLUSH);
        span_append_sparingly(out, (struct span){chunk, sizeof chunk - stream->avail_out});
        if (out->len > limit)
            return error_set(error, INBOX_ERROR_DATA,
                             TOO_LONG " (%zu bytes) once it is decompressed", limit);
        if (status == Z_STREAM_END && stream->avail_in)
            status = inflateReset(stream);
    } while (status == Z_OK);
    return status == Z_STREAM_END ||
           error_set(error, INBOX_ERROR_DATA,
                     "is not valid gzip, although its content encoding is gzip: %s",
                     stream->msg ? stream->msg : "it is cut short");
}

bool gzip_decode(struct span bytes, size_t limit, GString *out, GError **error)
{
    z_stream stream = {.next_in = (const Bytef *)bytes.data, .avail_in = (uInt)bytes.length};
    bool decoded;

    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        g_error("zlib cannot start: out of memory");
    decoded = inflate_all(&stream, limit, out, error);
    inflateEnd(&stream);
    return decoded;
}

bool gzip_was_too_long(const char *objection)
{
    return g_str_has_prefix(objection, "the body " TOO_LONG);
}
