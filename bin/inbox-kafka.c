#include "transport/kafka/drivers.h"
#include "transport/renewal.h"

static const struct transport transport = {
    .name = "inbox-kafka",
    .summary = "carry messages between Kafka and an inbox",
    .examples = "inbox-ingest --from 'kafka://one:9092,two:9092?topic=orders&group=billing'\n"
                "inbox-process -i outbox --to 'kafka://user:password@host:9093?topic=events'\n"
                "inbox-ingest --from 'kafka://host?topic=orders&group=billing&partitions=0-3'\n"
                "inbox-process --to 'kafka://host:9093?topic=events&token_command=./print-token'\n",
    .schemes = (const char *const[]){"kafka", NULL},
    .source = &kafka_source,
    .publisher = &kafka_publisher,
};

int main(G_GNUC_UNUSED int argc, char **argv)
{
    int status = transport_main(&transport, argv);

    renewal_stop();
    return status;
}
