#include "transport/renewal.h"
#include "transport/sqs/drivers.h"

static const char *const parameters[] = {
    "queue", "region", "profile", "endpoint", "wait", "visibility", NULL,
};

static const struct transport transport = {
    .name = "inbox-sqs",
    .summary = "carry messages between Amazon SQS and an inbox",
    .examples =
        "inbox-ingest --from 'sqs://orders?region=eu-west-1'\n"
        "inbox-process --to sqs://sqs.eu-west-1.amazonaws.com/123456789012/events.fifo\n"
        "inbox-ingest --from 'sqs://orders?profile=shop'  # keys, or a credential_process\n",
    .schemes = (const char *const[]){"sqs", NULL},
    .parameters = parameters,
    .source = &sqs_source,
    .publisher = &sqs_publisher,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    int status = transport_main(&transport, argv);

    renewal_stop();
    return status;
}
