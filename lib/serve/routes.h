/* From a path to what answers it. inbox-serve(1) lists the routes. */
#pragma once

#include "serve/exchange.h"
#include "serve/service.h"

/* Whether a request may be answered, and so its body be read. If not, it has been refused. */
bool routes_admit(const struct service *service, struct exchange *exchange);

/* Fill in the answer. It blocks, for as long as the route allows. */
void routes_answer(struct service *service, struct exchange *exchange);
