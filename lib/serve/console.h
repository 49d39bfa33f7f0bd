/* The console's files, which `make` embeds from share/page. */
#pragma once

#include "serve/exchange.h"

struct embedded_page;

/* The file at this path of a request, or NULL. */
const struct embedded_page *console_find(const char *path);

void console_answer(const struct embedded_page *file, struct exchange *exchange);
