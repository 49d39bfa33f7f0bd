#include "transport/servicebus/drivers.h"

static const char *const parameters[] = {
    "queue",     "topic",      "subscription", "address", "vhost",
    "heartbeat", "cacertfile", "plain_id",     NULL,
};

static const struct transport transport = {
    .name = "inbox-servicebus",
    .summary = "carry messages between Azure Service Bus, or any AMQP 1.0 broker, and an inbox",
    .examples = "export AZURE_SERVICEBUS_CONNECTION_STRING='Endpoint=sb://...'\n"
                "inbox-ingest --from 'servicebus://?topic=orders&subscription=billing'\n"
                "inbox-process -i outbox --to 'amqp1s://user:password@host?address=events'\n",
    .schemes = (const char *const[]){"servicebus", "amqp1", "amqp1s", NULL},
    .parameters = parameters,
    .source = &servicebus_source,
    .publisher = &servicebus_publisher,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return transport_main(&transport, argv);
}
