"""Measurements of bad times: every message fails, or a snapshot keeps dead rows from vacuum."""

import subprocess
import time

from measures import COUNT, HERE, Figures, depth, expect, ingest, snapshot_held, sql, start_afresh

HELD_SECONDS = 90
COUNTED_SECONDS = 20  # long enough to include the leases that renew a bookmark

# Each message is accepted, leased and settled in three transactions, before the next one comes.
ONE_AT_A_TIME = """
    CREATE PROCEDURE pg_temp.one_at_a_time(seconds float, counted float, INOUT buffers float)
    LANGUAGE plpgsql AS $$
    DECLARE
        me uuid := gen_random_uuid();
        ends timestamptz := clock_timestamp() + seconds * interval '1s';
        number bigint := 0;
        plan jsonb;
        reads bigint[];
    BEGIN
        PERFORM inbox.join(me, 'default', NULL, 'bench', 1, 3600000, 12, true);
        WHILE clock_timestamp() < ends LOOP
            number := number + 1;
            PERFORM inbox.accept('default', json_build_object('id', 'm' || number, 'payload', 0));
            COMMIT;
            EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT
                     inbox.lease_due($1, $2, ''default'', NULL, NULL, false, 10, 1 << 20)'
            INTO plan USING me, number;
            COMMIT;
            IF clock_timestamp() > ends - counted * interval '1s' THEN
                reads := reads || (plan #> '{0,Plan,Shared Hit Blocks}')::bigint
                                  + (plan #> '{0,Plan,Shared Read Blocks}')::bigint;
            END IF;
            PERFORM inbox.settle(me, NULL, ARRAY[number], seqs, '{}', NULL, '{}', '{}', '{}', NULL)
            FROM inbox.lease WHERE (worker, serial) = (me, number);
            COMMIT;
        END LOOP;
        buffers := (SELECT avg(blocks) FROM unnest(reads) blocks);
    END $$"""


def failing() -> Figures:
    start_afresh()
    ingest()
    start = time.perf_counter()
    subprocess.run(["inbox-process", "--drain", "--stream", "--retry-delay", "30m", "--",
                    "node", HERE / "failing.mjs"], stderr=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - start
    expect("messages retrying", depth("retrying"), COUNT)
    expect("errors kept", sql("SELECT count(*) FROM inbox.failure"), COUNT)
    yield "drain failing", COUNT / seconds


def buffers_of_a_lease(seconds: int) -> float:
    """The mean over the last of those seconds."""
    call = f"CALL pg_temp.one_at_a_time({seconds}, {COUNTED_SECONDS}, NULL)"
    buffers = sql(ONE_AT_A_TIME, call, db="INBOX_DB")
    expect("messages left", depth("ready") + depth("leased"), 0)
    return float(buffers)


def held_snapshot() -> Figures:
    start_afresh()
    yield "lease free", buffers_of_a_lease(COUNTED_SECONDS)
    start_afresh()
    with snapshot_held():
        yield "lease held", buffers_of_a_lease(HELD_SECONDS)
