#include "transport/amqp/drivers.h"

static const char *const parameters[] = {
    "queue",     "exchange",   "routing_key", "declare", "queue_type", "exchange_type",
    "heartbeat", "cacertfile", "certfile",    "keyfile", "group",      NULL,
};

static const struct transport transport = {
    .name = "inbox-amqp",
    .summary = "carry messages between RabbitMQ and an inbox",
    .examples = "inbox-ingest --from 'amqp://user:password@host/vhost?queue=orders'\n"
                "inbox-process -i outbox --to 'amqps://user:password@host?exchange=events'\n"
                "inbox-ingest --from 'amqp://user:password@node1,node2,node3:5673?queue=orders'\n",
    .schemes = (const char *const[]){"amqp", "amqps", NULL},
    .parameters = parameters,
    .source = &rabbit_source,
    .publisher = &rabbit_publisher,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return transport_main(&transport, argv);
}
