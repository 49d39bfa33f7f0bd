#include "transport/servicebus/condition.h"

struct known_condition {
    const char *name;
    enum inbox_error error;
    enum publisher_outcome outcome;
};

static const struct known_condition meanings[] = {
    {"com.microsoft:server-busy", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"com.microsoft:timeout", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"com.microsoft:operation-cancelled", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"com.microsoft:store-lock-lost", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"com.microsoft:entity-disabled", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"amqp:resource-limit-exceeded", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"amqp:resource-locked", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"amqp:link:transfer-limit-exceeded", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"amqp:link:detach-forced", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"amqp:connection:forced", INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE},
    {"amqp:not-found", INBOX_ERROR_NOT_FOUND, PUBLISHER_SNOOZE},
    {"amqp:resource-deleted", INBOX_ERROR_NOT_FOUND, PUBLISHER_SNOOZE},
    {"amqp:unauthorized-access", INBOX_ERROR_SETUP, PUBLISHER_SNOOZE},
    {"com.microsoft:auth-failed", INBOX_ERROR_SETUP, PUBLISHER_SNOOZE},
    {"amqp:not-allowed", INBOX_ERROR_SETUP, PUBLISHER_RETRY},
    {"amqp:invalid-field", INBOX_ERROR_SETUP, PUBLISHER_RETRY},
    {"amqp:precondition-failed", INBOX_ERROR_SETUP, PUBLISHER_RETRY},
    {"amqp:decode-error", INBOX_ERROR_DATA, PUBLISHER_RETRY},
    {"com.microsoft:argument-error", INBOX_ERROR_DATA, PUBLISHER_RETRY},
    {"com.microsoft:argument-out-of-range", INBOX_ERROR_DATA, PUBLISHER_RETRY},
    {"amqp:link:message-size-exceeded", INBOX_ERROR_DATA, PUBLISHER_DEAD},
};

/* RabbitMQ gives no reason when a queue is full. */
static const struct known_condition no_reason = {NULL, INBOX_ERROR_UNAVAILABLE, PUBLISHER_SNOOZE};

/*
 * Any other condition, such as amqp:internal-error, which Azure also uses for permanent refusals.
 */
static const struct known_condition any_other = {NULL, INBOX_ERROR_UNAVAILABLE, PUBLISHER_RETRY};

static const struct known_condition *meaning_of(pn_condition_t *condition)
{
    if (!pn_condition_is_set(condition))
        return &no_reason;
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        if (g_ascii_strcasecmp(pn_condition_get_name(condition), meanings[i].name) == 0)
            return &meanings[i];
    }
    return &any_other;
}

char *condition_text(pn_condition_t *condition)
{
    const char *description = pn_condition_get_description(condition);

    if (!pn_condition_is_set(condition))
        return g_strdup("it gave no reason");
    return g_strconcat(pn_condition_get_name(condition), description ? ": " : NULL, description,
                       NULL);
}

enum inbox_error condition_error(pn_condition_t *condition)
{
    return meaning_of(condition)->error;
}

enum publisher_outcome condition_outcome(pn_condition_t *condition)
{
    return meaning_of(condition)->outcome;
}
