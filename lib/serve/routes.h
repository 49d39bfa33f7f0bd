/* Routing a request to the function that answers it. inbox-serve(1) lists the routes. */
#pragma once

#include "serve/exchange.h"
#include "serve/service.h"

/* Whether a request is admitted, so that its body may be read. If not, the refusal is filled in. */
bool routes_admit(const struct service *service, struct exchange *exchange);

/* Fill in the answer. It blocks, for as long as the route allows. */
void routes_answer(struct service *service, struct exchange *exchange);
