"""Inflict faults at random on a working system, let it settle, and have `check` judge it.
The seed fixes the messages and the order of the faults, but not the moments that they hit."""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

from faults import DECK, Faults
from fleet import (HERE, WAYS, Feeder, Operator, applications, helper, ingest_argv, queue_url,
                   services_of, set_limits)
from supervisor import pause, problems, retire, run_and_judge, services, wait_for_none

PAUSE_SECONDS = 0.4  # between faults, on average
UNFINISHED = ("ready", "scheduled", "blocked", "leased", "retrying")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, required=True)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--sabotage", choices=["fence", "ack", "limits"],
                    help="break a promise on purpose")
parser.add_argument("--only", choices=DECK, help="inflict this kind of fault alone")
parser.add_argument("--keep", type=Path, help="copy the logs and the checker's input here")
options = parser.parse_args()


def prepare():
    helper("inbox-ctl", "migrate")
    helper("sql", "SET synchronous_commit = on;" + (HERE / "apply.sql").read_text())
    if options.sabotage == "fence":
        helper("sql", "SET synchronous_commit = on;" + (HERE / "unfence.sql").read_text())
    set_limits(only_on_paper=options.sabotage == "limits")
    for inbox in WAYS:
        services.extend(services_of(inbox, options.sabotage == "ack"))
    services.extend(applications(options.seed))


def shuffled_faults(chance):
    deck = [options.only] if options.only else list(Counter(DECK).elements())
    while True:
        yield from chance.sample(deck, len(deck))


def inflict_faults(faults):
    """The first fault of each kind waits for a victim. A later one without is not counted."""
    chance = random.Random(options.seed)
    inflicted = Counter()
    due = time.monotonic()
    for kind in shuffled_faults(chance):
        due = max(due + chance.uniform(0, 2 * PAUSE_SECONDS), time.monotonic())
        pause(max(due - time.monotonic(), 0))
        if not inflicted[kind]:
            wait_for_none(f"victim for '{kind}'", lambda: not faults.inflict(kind))
        elif not faults.inflict(kind):
            continue
        inflicted[kind] += 1
        with open("faults", "a", encoding="utf-8") as log:
            print(time.strftime("%T"), kind, file=log)
        if sum(inflicted.values()) >= options.faults or problems or faults.errors:
            return inflicted


def count_lines(pattern):
    return sum(path.read_bytes().count(b"\n") for path in Path().glob(pattern))


def count_unfinished():
    rows = map(json.loads, helper("inbox-stat", "--json").splitlines())
    return sum(row[state] for row in rows if row["inbox"] in WAYS for state in UNFINISHED)


def count_missing_transactions():
    events = {line.split()[0] for line in Path("timeline").read_text().splitlines()}
    return len({"held", "rolled-back"} - events)


def settle(faults, feeders):
    for feeder in feeders:
        feeder.stopping.set()
    wait_for_none("faults", lambda: not faults.are_over())
    wait_for_none("kinds of transaction", count_missing_transactions)
    retire("application")
    wait_for_none("publishers", lambda: sum(feeder.is_alive() for feeder in feeders))
    wait_for_none("journal lines", lambda: count_lines("*.journal") - count_lines("*.receipts"))
    wait_for_none("queued messages", lambda: sum(int(helper("queue_count", way)) for way in WAYS))
    # The broker does not count what it has delivered. What was not acknowledged comes back now.
    retire("ingester")
    for inbox in WAYS:
        if helper("queue_count", inbox) != "0":
            helper(*ingest_argv(inbox), "--from", queue_url(inbox), "--idle-exit", "2s")
    wait_for_none("unfinished messages", count_unfinished)


def main():
    began = time.monotonic()
    prepare()
    feeders = [Feeder(inbox, random.Random(f"{options.seed} {inbox}")) for inbox in WAYS]
    for feeder in feeders:
        feeder.start()
    Operator().start()
    faults = Faults(services, random.Random(f"{options.seed} victims"))
    wait_for_none("quiet handlers", lambda: not count_lines("runs"))
    inflicted = inflict_faults(faults)
    settle(faults, feeders)
    problems.extend(faults.errors)
    if not count_lines("rivals"):
        problems.append("no conflict was sent")
    Path("stored").write_text(helper("inbox-stat", "--messages"), encoding="utf-8")
    Path("counters").write_text(helper("inbox-stat", "--json"), encoding="utf-8")
    for ending in ("expired", "superseded"):
        if not helper("inbox-stat", "--messages", "--reason", ending, "--limit", "1"):
            problems.append(f"no message was {ending}")
    Path("effects").write_text(helper("sql", "SELECT id FROM effect ORDER BY number"))
    Path("business").write_text(helper("sql", "TABLE business"))
    seconds = time.monotonic() - began
    print(f"seed {options.seed}: {sum(inflicted.values())} faults in {seconds:.0f}s")
    print(", ".join(f"{inflicted[kind]} {kind}" for kind in DECK if inflicted[kind]), flush=True)


run_and_judge(main, [HERE / "check"], options.keep)
