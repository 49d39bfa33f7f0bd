#include "transport/kafka/drivers.h"

static const struct transport transport = {
    .name = "inbox-kafka",
    .summary = "Carry messages between Kafka and an inbox",
    .examples = "inbox-ingest --from 'kafka://one:9092,two:9092?topic=orders&group=billing'\n"
                "inbox-process -i outbox --to 'kafka://user:password@host:9093?topic=events'\n",
    .schemes = (const char *const[]){"kafka", NULL},
    .source = &kafka_source,
    .publisher = &kafka_publisher,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return transport_main(&transport, argv);
}
