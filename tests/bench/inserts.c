/*
 * inserts STATEMENT: run it in INBOX_DB with each line of stdin as $1. It is prepared once, and a
 * hundred runs go in each pipeline, which is one transaction and one round trip.
 */
#include <err.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 100

static PGconn *connection;

static void check(int succeeded)
{
    if (!succeeded)
        errx(1, "%s", PQerrorMessage(connection));
}

static void expect(PGresult *result, ExecStatusType status)
{
    check(PQresultStatus(result) == status);
    PQclear(result);
}

/* Returns how many it ran. */
static int run_batch(void)
{
    char line[4096];
    const char *value = line;
    int count = 0;

    for (; count < BATCH && fgets(line, sizeof line, stdin); count++) {
        line[strcspn(line, "\n")] = '\0';
        check(PQsendQueryPrepared(connection, "insert", 1, &value, NULL, NULL, 0));
    }
    check(PQpipelineSync(connection));
    for (int i = 0; i < count; i++) {
        expect(PQgetResult(connection), PGRES_COMMAND_OK);
        check(!PQgetResult(connection));
    }
    expect(PQgetResult(connection), PGRES_PIPELINE_SYNC);
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(64, "usage: inserts STATEMENT");
    connection = PQconnectdb(getenv("INBOX_DB"));
    expect(PQprepare(connection, "insert", argv[1], 0, NULL), PGRES_COMMAND_OK);
    check(PQenterPipelineMode(connection));
    while (run_batch() == BATCH)
        continue;
    PQfinish(connection);
    return 0;
}
