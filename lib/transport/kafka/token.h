/* A login by OAUTHBEARER, with the token that a command prints. */
#pragma once

#include "transport/renewal.h"

#include <librdkafka/rdkafka.h>

/* Make the command the issuer for renewal.h. Its program is looked up, but not yet run. */
bool token_use_command(const char *command, GError **error);

/* Give librdkafka the newest token, for the logins that it makes from now on. */
bool token_hand_over(rd_kafka_t *kafka, GError **error);
