#include "transport/http/drivers.h"

static const struct transport transport = {
    .name = "inbox-http",
    .summary = "receive signed webhooks, and post messages to a web application",
    .examples = "inbox-ingest --from 'webhook://127.0.0.1:8787/stripe?verify=stripe'\n"
                "inbox-process -j 16 --to 'http://127.0.0.1:3000/hooks#timeout=10s'\n",
    .schemes = (const char *const[]){"webhook", "http", "https", NULL},
    .source = &http_source,
    .publisher = &http_publisher,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return transport_main(&transport, argv);
}
