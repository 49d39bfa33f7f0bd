/* A thread that reads the inboxes every ten seconds, and is the only writer of the history. */
#pragma once

#include "serve/service.h"

struct sampler *sampler_start(struct service *service);

/* It waits for a reading that is in progress, so call service_interrupt() first. */
void sampler_stop(struct sampler *sampler);
