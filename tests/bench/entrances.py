"""The ways into the store that the headline's ingest leaves out, measured as in measures.py."""

import os
import random
import re
import time
from collections.abc import Sequence
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path

from measures import (COUNT, MESSAGES, Figures, depth, drain_in_node, expect, ingest, new_id,
                      rewrite, run, sql, start_afresh)

CALLS = COUNT // 10
TIMED = COUNT // 2
IDS_KEPT = 50 * COUNT
SECONDS = 4


def pgbench(clients: int, statement: str) -> tuple[int, float]:
    """Returns how many transactions committed, and their rate. In the statement, `:envelope` is an
    envelope of the usual size with a new random id."""
    rest = MESSAGES.open().readline().strip().split(",", 1)[1]
    Path("script.sql").write_text(statement.replace(
        ":envelope", "(:opening::text || gen_random_uuid() || :rest::text)"))
    _, report = run("pgbench", "-n", "-M", "prepared", "-c", clients, "-T", SECONDS,
                    "-D", 'opening={"id":"', "-D", f'rest=",{rest}', "-f", "script.sql",
                    os.environ["INBOX_DB"])
    return (int(re.search(r"actually processed: (\d+)", report)[1]),
            float(re.search(r"tps = ([\d.]+)", report)[1]))


def commits(clients: int) -> float:
    """The rate of single-row INSERTs, each in a transaction of its own."""
    sql("CREATE TABLE commits (number bigserial PRIMARY KEY, envelope text)", db="INBOX_DB")
    count, rate = pgbench(clients, "INSERT INTO commits (envelope) VALUES (:envelope)")
    expect("rows inserted", sql("SELECT count(*) FROM commits", "DROP TABLE commits",
                                db="INBOX_DB"), count)
    return rate


def accepts() -> Figures:
    for clients in 1, 16:
        start_afresh()
        yield f"commits {clients}", commits(clients)
        count, rate = pgbench(clients, "SELECT inbox.accept('default', :envelope)")
        expect("messages stored", depth("ready"), count)
        yield f"accept {clients}", rate


def bulk_accepts() -> Figures:
    start_afresh()
    yield "ingest beside accepts", ingest()
    start_afresh()
    sql("CREATE TABLE lines (line text)", f"\\copy lines FROM PROGRAM 'head -n {CALLS} {MESSAGES}'",
        db="INBOX_DB")
    start = time.perf_counter()
    sql("SELECT count(inbox.accept('default', line)) FROM lines", db="INBOX_DB")
    seconds = time.perf_counter() - start
    sql("DROP TABLE lines", db="INBOX_DB")
    expect("messages stored", depth("ready"), CALLS)
    yield "accept bulk", CALLS / seconds


def first_messages(offsets_us: Sequence[int] = (), start: float = 0) -> Path:
    """The first TIMED messages. With offsets, each is due so long after the start."""
    lines = list(islice(MESSAGES.open(), TIMED))
    for number, offset in enumerate(offsets_us):
        due = datetime.fromtimestamp(start + offset / 1e6, timezone.utc).isoformat()
        lines[number] = f'{{"visible_at":"{due}",{lines[number][1:]}'
    Path("timed.ndjson").write_text("".join(lines))
    return Path("timed.ndjson")


def scheduled(name: str, offsets_us: Sequence[int]) -> Figures:
    """Every time is still to come when the ingest ends, and has passed when the drain begins."""
    start_afresh()
    rate = ingest(first_messages(), TIMED)
    yield f"ingest beside {name}", rate
    yield f"drain beside {name}", drain_in_node(TIMED)
    lead = 1 + 3 * TIMED / rate
    while True:
        start_afresh()
        start = time.time() + lead
        seconds, _ = run("inbox-ingest", first_messages(offsets_us, start))
        if time.time() < start:
            break
        lead *= 2
    yield f"ingest {name}", TIMED / seconds
    time.sleep(max(0, start + max(offsets_us) / 1e6 - time.time()))
    yield f"drain {name}", drain_in_node(TIMED)


def due_times() -> Figures:
    yield from scheduled("due", range(0, 10 * TIMED, 10))


def shuffled_times() -> Figures:
    yield from scheduled("shuffled", random.Random(1).sample(range(0, 10 * TIMED, 10), TIMED))


def keep_ids() -> None:
    """Finished messages whose payloads have been pruned. The index on ids is built afterwards,
    which is quicker, and is left as full as random inserts would leave it."""
    start_afresh()
    sql("ALTER TABLE inbox.message DROP CONSTRAINT message_id_tenant_inbox_key",
        f"""INSERT INTO inbox.message (seq, accepted_at, priority, inbox, tenant, id, payload_kind)
            SELECT seq, now(), 0, 'default', '', md5(seq::text)::uuid, 'j'
            FROM (SELECT generate_series(1, {IDS_KEPT}) AS seq) seqs""",
        f"""INSERT INTO inbox.finished (first_seq, done_at, attempt, stripped, inbox, seqs)
            SELECT seq, now(), 1, true, 'default', int8multirange(int8range(seq, seq + 1000))
            FROM generate_series(1, {IDS_KEPT}, 1000) seq""",
        f"SELECT setval('inbox.seq', {IDS_KEPT})", "SET maintenance_work_mem = '1GB'",
        "ALTER TABLE inbox.message ADD UNIQUE (id, tenant, inbox) WITH (fillfactor = 69)",
        "ALTER INDEX inbox.message_id_tenant_inbox_key RESET (fillfactor)",
        "VACUUM ANALYZE inbox.message")


def ingest_with_wal(name: str) -> Figures:
    fresh = rewrite("fresh.ndjson", new_id)
    waiting = depth("ready")
    before = sql("CHECKPOINT", "SELECT pg_current_wal_lsn()")
    seconds, _ = run("inbox-ingest", fresh)
    written = sql(f"SELECT pg_current_wal_lsn() - '{before}'")
    expect("messages stored", depth("ready") - waiting, COUNT)
    yield f"ingest {name}", COUNT / seconds
    yield f"ingest {name} wal", int(written) / 2**20


def many_ids() -> Figures:
    """Its rounds share one history, which is kept under another name while it is not in use."""
    if sql("SELECT to_regnamespace('kept_ids')") == "":
        keep_ids()
        sql("ALTER SCHEMA inbox RENAME TO kept_ids")
    start_afresh()
    yield from ingest_with_wal("no ids")
    sql("SET client_min_messages = warning", "DROP SCHEMA inbox CASCADE",
        "ALTER SCHEMA kept_ids RENAME TO inbox")
    yield from ingest_with_wal("ids")
    sql("ALTER SCHEMA inbox RENAME TO kept_ids")
