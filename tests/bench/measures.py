"""One round of each measurement. Each yields (name, figure): a rate, milliseconds or megabytes."""

import json
import os
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

COUNT = int(os.environ.get("COUNT", 200_000))
KEPT = 10 * COUNT
SPAWNS = COUNT // 40
HERE = Path(__file__).parent
PEERS = Path(os.environ["PEERS"])
MESSAGES = Path("messages.ndjson")

Figures = Iterator[tuple[str, float]]


def run(*argv: object, stdin: Path = Path(os.devnull)) -> tuple[float, str]:
    """Returns the seconds that the command took, and its output."""
    with stdin.open() as source:
        start = time.perf_counter()
        output = subprocess.check_output([str(word) for word in argv], stdin=source, text=True)
        return time.perf_counter() - start, output


def sql(*statements: str, db: str = "SUPER_DB") -> str:
    options = [word for statement in statements for word in ("-c", statement)]
    return run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", os.environ[db], *options)[1].strip()


def expect(what: str, found: object, wanted: int) -> None:
    if str(found).strip() != str(wanted):
        raise SystemExit(f"bench: {what}: expected {wanted}, found {found}")


def start_afresh() -> None:
    sql("SET client_min_messages = warning",
        "DROP SCHEMA IF EXISTS inbox, graphile_worker, pgboss CASCADE",
        "DROP EXTENSION IF EXISTS pgq CASCADE", "DROP SCHEMA IF EXISTS pgq CASCADE")
    run("inbox-ctl", "migrate")
    sql("CHECKPOINT")


def depth(state: str) -> int:
    return sum(json.loads(line)[state] for line in run("inbox-stat", "--json")[1].splitlines())


def rewrite(name: str, member: Callable[[int], dict[str, str]], copies: int = 1) -> Path:
    """The messages, with more members or other ids."""
    envelopes = [json.loads(line) for line in MESSAGES.open()]
    with open(name, "w") as out:
        for _ in range(copies):
            for number, envelope in enumerate(envelopes):
                print(json.dumps(envelope | member(number), separators=(",", ":")), file=out)
    return Path(name)


def first_lines(path: Path, count: int) -> Path:
    few = Path("few.ndjson")
    few.write_text("".join(path.read_text().splitlines(keepends=True)[:count]))
    return few


def ingest(path: Path = MESSAGES, count: int = COUNT) -> float:
    seconds, _ = run("inbox-ingest", path)
    expect("messages stored", depth("ready") + depth("blocked"), count)
    return count / seconds


def drain(*argv: object, count: int = COUNT, counts: bool = True) -> float:
    """A handler that `counts` prints how many messages it was given."""
    before = depth("done")
    seconds, output = run("inbox-process", "--drain", *argv)
    expect("messages done", depth("done") - before, count)
    if counts:
        expect("messages handled", sum(map(int, output.split())), count)
    return count / seconds


def drain_in_c(count: int = COUNT) -> float:
    return drain("--stream", "--", "answer", count=count)


def drain_in_node(count: int = COUNT) -> float:
    return drain("--stream", "--", "node", HERE / "handler.mjs", count=count, counts=False)


def peer(name: str, phase: str, count: int = COUNT) -> dict[str, float]:
    # As a child of ours it would inherit our peak memory, so `time` stands between.
    argv = ["node", PEERS / "peer.mjs", name, phase, count, MESSAGES]
    return json.loads(run("time", "-o", "peak", *argv)[1])


def peers() -> Figures:
    for name, table in ("graphile", "graphile_worker._private_jobs"), ("pgboss", "pgboss.job"):
        start_afresh()
        yield f"{name} load", peer(name, "load")["per_second"]
        expect(f"{name}'s jobs", sql(f"SELECT count(*) FROM {table}"), COUNT)
        sql(f"VACUUM ANALYZE {table}")  # without statistics their plans are several times slower
        drained = peer(name, "drain")
        unfinished = "state <> 'completed'" if name == "pgboss" else "true"
        expect(f"{name}'s jobs left", sql(f"SELECT count(*) FROM {table} WHERE {unfinished}"), 0)
        yield f"{name} drain", drained["per_second"]
        yield f"{name} memory", drained["rss_mb"]


def pgq() -> Figures:
    start_afresh()
    sql("CREATE EXTENSION pgq", "SELECT pgq.create_queue('bench')",
        "SELECT pgq.set_queue_config('bench', 'ticker_max_count', '1')",
        "SELECT pgq.register_consumer('bench', 'reader')")
    for phase in "insert", "drain":
        seconds, moved = run("env", f"INBOX_DB={pgq_url()}", "pgq", phase, stdin=MESSAGES)
        expect(f"PgQ's {phase}", moved, COUNT)
        yield f"pgq {phase}", COUNT / seconds


def pgq_url() -> str:
    """The same way in as the others have, for a role that may use PgQ."""
    sql("SET client_min_messages = warning", "GRANT pgq_admin TO tester",
        "GRANT ALL ON ALL TABLES IN SCHEMA pgq TO tester",
        "GRANT ALL ON ALL SEQUENCES IN SCHEMA pgq TO tester")
    return os.environ["INBOX_DB"]


@contextmanager
def snapshot_held() -> Iterator[None]:
    with subprocess.Popen(["psql", "-XAtq", os.environ["INBOX_DB"]], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        print("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT txid_current();",
              file=holder.stdin, flush=True)
        holder.stdout.readline()
        yield


def plain() -> Figures:
    start_afresh()
    yield "ingest", ingest()
    yield "drain c", drain_in_c()
    start_afresh()
    with snapshot_held():
        ingest()
        yield "drain snapshot", drain_in_c()
    start_afresh()
    ingest()
    yield "drain node", drain_in_node()
    start_afresh()
    ingest()
    yield "drain batches", drain("--batch-size", 1000, "--", "wc", "-l")


def scattered() -> Figures:
    start_afresh()
    ingest(rewrite("tenants.ndjson", lambda number: {"tenant": f"t{number % 1000}"}))
    yield "drain tenants", drain_in_c()
    start_afresh()
    ingest(rewrite("keys.ndjson", lambda number: {"key": f"k{number % 10_000}"}))
    yield "drain keys", drain_in_c()
    start_afresh()
    # Only the drain is timed, so the commits that make this backlog need not wait for the disk.
    sql("CREATE TEMP TABLE lines (line json)", f"\\copy lines FROM {MESSAGES}",
        "SET synchronous_commit = off",
        """DO $$ DECLARE envelope json; BEGIN FOR envelope IN SELECT line FROM lines LOOP
               PERFORM inbox.accept('default', envelope); COMMIT; END LOOP;
               END $$""", db="INBOX_DB")
    yield "drain singles", drain_in_c()


def limited() -> Figures:
    """Every kind of limit is set, and none is reached."""
    start_afresh()
    ingest()
    yield "drain unlimited", drain_in_c()
    start_afresh()
    run("inbox-ctl", "set", "concurrency=1000000", "rate=10000000/1s",
        "tenant-concurrency=1000000", "tenant-rate=10000000/1s")
    ingest()
    yield "drain limited", drain_in_c()


def small_wait(handler: list[object]) -> float:
    """Milliseconds from a small tenant's accept to its handler, which prints what it is given."""
    waits = []
    with subprocess.Popen(["inbox-process", "--", *map(str, handler)], text=True,
                          stdout=subprocess.PIPE) as worker, \
         subprocess.Popen(["psql", "-XAtq", "-o", os.devnull, os.environ["INBOX_DB"]], text=True,
                          stdin=subprocess.PIPE) as application:
        time.sleep(1)
        for _ in range(21):
            envelope = json.dumps(new_id(0) | {"tenant": "small", "payload": 0})
            start = time.perf_counter()
            print(f"SELECT inbox.accept('default', '{envelope}');", file=application.stdin,
                  flush=True)
            expect("the tenant handled", '"small"' in worker.stdout.readline(), True)
            waits.append(1000 * (time.perf_counter() - start))
            time.sleep(0.13)
        worker.terminate()
    return statistics.median(waits)


def fairness() -> Figures:
    handler = ["sed", "-n", '/"tenant":"small"/p']
    start_afresh()
    yield "alone wait", small_wait(handler)
    ingest(rewrite("large.ndjson", lambda _: new_id(0) | {"tenant": "large"}, 5), 5 * COUNT)
    yield "small wait", small_wait(handler)


def latency() -> Figures:
    """The machine's pace drifts within seconds, so the two take several short turns."""
    for _ in range(3):
        start_afresh()
        yield "graphile latency", peer("graphile", "latency", 150)["p50_ms"]
        _, printed = run("node", PEERS / "latency.mjs", 150, "answer", "stamp")
        yield "latency", json.loads(printed)["p50_ms"]


def processes() -> Figures:
    few = first_lines(MESSAGES, SPAWNS)
    start_afresh()
    ingest(few, SPAWNS)
    yield "processes", drain("-j", 2, "--", "/bin/true", count=SPAWNS, counts=False)
    yield "xargs", SPAWNS / run("xargs", "-d", "\n", "-P2", "-n1", "/bin/true", stdin=few)[0]


def broker() -> Figures:
    start_afresh()
    run("queue", "publish", "bench", stdin=MESSAGES)
    yield "acker", COUNT / run("acker", "bench", COUNT)[0]
    run("queue", "publish", "bench", stdin=MESSAGES)
    url = os.environ["AMQP_URL"] + "?queue=bench"
    seconds, _ = run("inbox-ingest", "--from", url, "--limit", COUNT)
    expect("messages stored", depth("ready"), COUNT)
    expect("messages left in the queue", run("queue", "count", "bench")[1], 0)
    yield "amqp", COUNT / seconds


def peak_megabytes(*argv: object) -> float:
    run("time", "-f", "%M", "-o", "peak", *argv)
    return int(Path("peak").read_text()) / 1024


def memory() -> Figures:
    start_afresh()
    peaks = [peak_megabytes("inbox-ingest", MESSAGES),
             peak_megabytes("inbox-stat", "--messages"),
             peak_megabytes("inbox-ctl", "cancel", "--type", "order.placed"),
             peak_megabytes("inbox-dlq", "list"),
             peak_megabytes("inbox-dlq", "retry", "--all"),
             peak_megabytes("inbox-process", "--drain", "--stream", "--", "answer")]
    expect("messages done", depth("done"), COUNT)
    start_afresh()
    run("queue", "publish", "bench", stdin=MESSAGES)
    peaks.append(peak_megabytes("inbox-ingest", "--from", os.environ["AMQP_URL"] + "?queue=bench",
                                "--limit", COUNT))
    yield "memory", max(peaks)


def new_id(_: int) -> dict[str, str]:
    return {"id": str(uuid.uuid4())}


def start_ups() -> Figures:
    commands = {"psql": ["psql", "-X", os.environ["INBOX_DB"], "-c", "select 1"],
                "stat": ["inbox-stat"],
                "idle drain": ["inbox-process", "--drain", "--", "/bin/true"]}
    turns = [[run(*argv)[0] for argv in commands.values()] for _ in range(30)]
    for name, seconds in zip(commands, zip(*turns)):
        yield name, 1000 * statistics.median(seconds)


def history() -> Figures:
    """Its rounds share one history, so each leaves the next a little more."""
    if sql("SELECT to_regclass('inbox.message')") == "" or depth("done") < KEPT:
        start_afresh()
        ingest(rewrite("kept.ndjson", new_id, KEPT // COUNT), KEPT)
        drain_in_c(KEPT)
        sql("VACUUM ANALYZE")
    fresh = rewrite("fresh.ndjson", new_id)
    sql("CHECKPOINT")
    yield "ingest kept", ingest(fresh)
    yield "drain kept", drain_in_c()
    yield from start_ups()
