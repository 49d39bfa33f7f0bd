#!/usr/bin/env python3
"""report.py [MEASURE...]: run the rounds, and print the medians as a table of ratios."""

import os
import statistics
import sys
from collections import defaultdict

import entrances
import keys
import measures
import setbacks
import statements
import web

ROUNDS = int(os.environ.get("ROUNDS", 3))
MODULES = [measures, entrances, keys, setbacks, statements, web]
INTERLEAVED = ["peers", "pgq", "plain", "ten_keys", "failing", "scattered", "limited", "one_key",
               "statements", "accepts", "bulk_accepts", "due_times", "shuffled_times", "fairness",
               "latency", "processes", "broker", "webhooks", "posts", "memory"]

# These go last, each with its rounds together, since they share a history or need only one.
APART = {"held_snapshot": 1, "history": ROUNDS, "many_ids": ROUNDS}

# What is measured, our figure, the figure beside it, and the unit of both.
ROWS = [
    ("Ingest from a file, de-duplicated", "ingest", "graphile load", "/s"),
    ("", "ingest", "pgboss load", "/s"),
    ("", "ingest", "pgq insert", "/s"),
    ("Drain, stream handler in Node", "drain node", "graphile drain", "/s"),
    ("", "drain node", "pgboss drain", "/s"),
    ("Drain, stream handler in C", "drain c", "graphile drain", "/s"),
    ("", "drain c", "pgq drain", "/s"),
    ("Drain, batches of 1,000", "drain batches", "graphile drain", "/s"),
    ("Drain, over 1,000 tenants", "drain tenants", "graphile drain", "/s"),
    ("Drain, accepted one at a time", "drain singles", "graphile drain", "/s"),
    ("Drain, in order over 10,000 keys", "drain keys", "graphile drain", "/s"),
    ("Drain, snapshot held", "drain snapshot", "drain c", "/s"),
    ("Drain, under limits that are not reached", "drain limited", "drain unlimited", "/s"),
    ("Drain, one key", "drain one key", "commits beside key", "/s"),
    ("Drain, ten keys in batches and runs", "drain ten keys", "drain node", "/s"),
    ("`--sql` with an INSERT, batches of 100", "drain sql", "inserts pipelined", "/s"),
    ("A stream that fails every message", "drain failing", "drain node", "/s"),
    ("Ingest, each with its own due time", "ingest due", "ingest beside due", "/s"),
    ("Drain of those", "drain due", "drain beside due", "/s"),
    ("Ingest, the times shuffled", "ingest shuffled", "ingest beside shuffled", "/s"),
    ("Drain of those", "drain shuffled", "drain beside shuffled", "/s"),
    ("`inbox.accept`, 1 client", "accept 1", "commits 1", "/s"),
    ("The same, 16 clients", "accept 16", "commits 16", "/s"),
    ("20,000 accepts in one statement", "accept bulk", "ingest beside accepts", "/s"),
    ("A lease, after 90 s under a held snapshot", "lease held", "lease free", " buffers"),
    ("A small tenant's wait behind a million", "small wait", "alone wait", " ms"),
    ("`inbox.accept` to handler, median", "latency", "graphile latency", " ms"),
    ("One process a message, `-j 2`", "processes", "xargs", "/s"),
    ("RabbitMQ into the store", "amqp", "acker", "/s"),
    ("Signed webhooks stored, 64 connections", "webhooks", "node webhooks", "/s"),
    ("Delivery to nginx, `-j 64`", "posts", "wrk posts", "/s"),
    ("Peak memory at 1,000 connections, receiving", "receiver memory", "node memory", " MB"),
    ("The same, delivering", "publisher memory", "node memory", " MB"),
    ("Peak memory, the largest tool", "memory", "graphile memory", " MB"),
    ("Ingest, with history", "ingest kept", "ingest", "/s"),
    ("Drain, with history", "drain kept", "drain c", "/s"),
    ("Ingest, 10 million ids kept", "ingest ids", "ingest no ids", "/s"),
    ("Its WAL", "ingest ids wal", "ingest no ids wal", " MB"),
    ("`inbox-stat`, with history", "stat", "psql", " ms"),
    ("`--drain` with nothing to do", "idle drain", "psql", " ms"),
]

NAMES = {"graphile": "graphile-worker", "pgboss": "pg-boss", "pgq": "PgQ",
         "drain": "ourselves", "ingest": "ourselves", "alone": "ourselves, with no backlog",
         "xargs": "`xargs -P2 -n1`", "node": "Node and graphile-worker", "wrk": "`wrk`",
         "commits": "single-row INSERTs", "inserts": "pipelined INSERTs",
         "lease": "ourselves, with none held",
         "acker": "a consumer that only acknowledges", "psql": "`psql -c 'select 1'`"}


def gather(names: list[str]) -> dict[str, float]:
    order = [name for name in names if name not in APART] * ROUNDS
    order += [name for name in APART if name in names for _ in range(APART[name])]
    functions = {name: value for module in MODULES for name, value in vars(module).items()}
    figures = defaultdict(list)
    for name in order:
        for figure, value in functions[name]():
            print(f"{figure}: {value:,.2f}", file=sys.stderr)
            figures[figure].append(value)
    return {figure: statistics.median(values) for figure, values in figures.items()}


def show(value: float, unit: str) -> str:
    return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"


def main() -> None:
    medians = gather(sys.argv[1:] or [*INTERLEAVED, *APART])
    print("| Measure | Ours | Beside | Theirs | Ratio |\n|---|--:|---|--:|--:|")
    for title, ours, theirs, unit in ROWS:
        if ours in medians and theirs in medians:
            print(f"| {title} | {show(medians[ours], unit)} | {NAMES[theirs.split()[0]]} "
                  f"| {show(medians[theirs], unit)} | {medians[ours] / medians[theirs]:.2f} |")


if __name__ == "__main__":
    main()
