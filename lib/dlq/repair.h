/* Turning a dead letter and its edited envelope into the message to store. No I/O. */
#pragma once

#include "dlq/rounding.h"
#include "message/listing.h"

/*
 * If numbers in the envelope `line` are only roundings of the dead letter's numbers, restore the
 * stored numbers and parse `edited` again from the result. The restored text and the tokens of
 * `rounding` are then in `arena`.
 */
bool repair_numbers(const struct listing *letter, struct span line, struct message *edited,
                    GStringChunk *arena, struct rounding *rounding, GError **error);

/*
 * Turn `edited` into the message to store in the letter's place, with any new text in `arena`.
 * Fails with INBOX_ERROR_DATA.
 */
bool repair_message(const struct listing *letter, struct message *edited, GStringChunk *arena,
                    GError **error);
