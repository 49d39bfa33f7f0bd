/* What one process of a stream has been sent, and has yet to answer. */
#pragma once

#include "os/writer.h"
#include "process/work/item.h"

/* Four times a pipe's default size, so that neither side wakes for every few messages. */
#define STREAM_PIPE_BYTES (256 * KIB)

struct stream_input {
    struct writer *writer; /* the process's stdin */
    int64_t bytes;         /* bytes that the process has been sent */
    int64_t given;         /* items that the process has been sent */
    GQueue unanswered;     /* oldest first */
    GHashTable *by_seq;
};

void stream_input_init(struct stream_input *input, struct writer *writer);

/* Every item must have been taken out. */
void stream_input_clear(struct stream_input *input);

void stream_input_send(struct stream_input *input, const GPtrArray *items);

/* The unanswered item with this seq, or NULL if there is none. */
struct item *stream_input_find(struct stream_input *input, int64_t seq);

void stream_input_take_out(struct stream_input *input, struct item *item);

/* Whether the process has read every byte. */
bool stream_input_is_read(const struct stream_input *input);

/* How many items the process has not begun to read. If there are any, `*first` is the earliest. */
int64_t stream_input_count_unread(const struct stream_input *input, const struct item **first);

/*
 * Take the unread items back out of the pipe, so that the process will never see them, and put them
 * in `recalled`, which must be empty. The oldest unanswered item always stays, since its timeout is
 * running.
 */
void stream_input_recall(struct stream_input *input, GQueue *recalled);
