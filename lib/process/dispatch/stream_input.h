/* What one process of a stream has been sent, and has yet to answer. */
#pragma once

#include "os/writer.h"
#include "process/work/item.h"

/* Four pipes' worth, so that neither side wakes for every few messages. */
#define STREAM_PIPE_BYTES (256 * KIB)

struct stream_input {
    struct writer *writer; /* the process's stdin */
    int64_t bytes;         /* that it has been sent */
    int64_t given;         /* items that it has been sent */
    GQueue unanswered;     /* oldest first */
    GHashTable *by_seq;
};

void stream_input_init(struct stream_input *input, struct writer *writer);

/* Every item must have been taken out. */
void stream_input_clear(struct stream_input *input);

void stream_input_send(struct stream_input *input, const GPtrArray *items);

/* NULL if it has no such item. */
struct item *stream_input_find(struct stream_input *input, int64_t seq);

void stream_input_take_out(struct stream_input *input, struct item *item);

/* Whether the process has read every byte. */
bool stream_input_is_read(const struct stream_input *input);

/* How many items it has read no byte of. Unless that is 0, `*first` is the earliest of them. */
int64_t stream_input_count_unread(const struct stream_input *input, const struct item **first);

/*
 * Take those items back out of the pipe, so that the process will never see them, and fill an empty
 * queue with them. The oldest unanswered always stays, since its clock is running.
 */
void stream_input_recall(struct stream_input *input, GQueue *recalled);
