/*
 * The limits of an envelope, which inbox-envelope(5) states. The tools and inbox.accept() are both
 * built from this table. The build replaces names such as @LIMIT_ID@ in share/sql/code with these
 * values, so each must expand to a plain number.
 */
#pragma once

/* The most bytes in a member's text, after its escapes are decoded. */
#define MESSAGE_MAX_ID 1024
#define MESSAGE_MAX_NAME 255

#define LIMIT_ID MESSAGE_MAX_ID
#define LIMIT_KEY MESSAGE_MAX_ID
#define LIMIT_INBOX MESSAGE_MAX_NAME
#define LIMIT_TENANT MESSAGE_MAX_NAME
#define LIMIT_TYPE MESSAGE_MAX_NAME
#define LIMIT_VERSION MESSAGE_MAX_NAME
#define LIMIT_OTHER_TEXT MESSAGE_MAX_ID /* such as a correlation_id, a time or a duration */

/* The most bytes of JSON, as it is written. */
#define MESSAGE_MAX_HEADERS 1048576
#define MESSAGE_DEFAULT_MAX_BYTES 33554432 /* an input, unless --max-bytes says otherwise */

/* The deepest nesting of arrays and objects in one value. */
#define SCAN_MAX_DEPTH 1000

/* A hundred years, which keeps every sum of a time and a duration in range. */
#define DURATION_MAX_MS 3153600000000

/*
 * The years 1 to 9999, in microseconds since 1970. A time that its zone offset would push outside
 * this range is clamped to it.
 */
#define TIME_FIRST_US (-62135596800000000)
#define TIME_LAST_US 253402300799999999
