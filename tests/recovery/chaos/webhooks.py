"""Pass webhooks from a sender through an inbox to an application, kill each part on the way, and
have `webhook-check` judge the logs. The faults follow the progress of the traffic, not the clock.
The seed fixes the webhooks and the order of the faults, but not the moments that they hit."""

import argparse
import base64
import contextlib
import json
import os
import random
import shutil
import time
from pathlib import Path

from fleet import HERE, Service, helper
from load import append
from supervisor import run_and_judge, services
from webhook_faults import (KINDS, Stalled, kill, kill_postgres, overlap, postgres_file, wait_for,
                            wait_for_pid)
from webhook_sender import Sender

ROUNDS = 2  # of every kind of fault
WEBHOOK_SECRET = "whsec_for_the_way_in"
SIGNING_SECRET = "whsec_" + base64.b64encode(b"a secret for the way out").decode()

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=50_000, help="the number of webhooks")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--sabotage", choices=["keys"], help="store the webhooks without their keys")
parser.add_argument("--keep", type=Path, help="copy the logs and the checker's input here")
options = parser.parse_args()


class Traffic:
    """Lets the webhooks go in equal portions, so that however long a fault takes, some are left."""

    def __init__(self, sender: Sender, portions: int) -> None:
        self.sender = sender
        self.portion = -(-sender.count // portions)
        self.log = open("deliveries", "rb")
        self.delivered: set[str] = set()

    def count_delivered(self) -> int:
        text = self.log.read()
        whole = text.rfind(b"\n") + 1
        self.log.seek(whole - len(text), os.SEEK_CUR)
        deliveries = map(json.loads, text[:whole].splitlines())
        self.delivered.update(row["id"] for row in deliveries if row["answer"] == "200")
        return len(self.delivered)

    def flow(self) -> None:
        """Release two portions. Return when the first is reaching the application, and the second
        is being accepted, however slow either end is."""
        wait_for("webhooks in the backlog",
                 lambda: self.sender.allowed - self.portion - self.count_delivered())
        delivered = len(self.delivered) + self.portion // 4
        self.sender.allowed += self.portion
        wait_for("undelivered webhooks", lambda: delivered - self.count_delivered())
        accepted = self.sender.allowed + self.portion // 10
        self.sender.allowed += self.portion
        wait_for("webhooks with no 200", lambda: accepted - self.sender.accepted)

    def meet_outage(self) -> None:
        """Release a portion, and return when the receiver has given up on a commit."""
        before = self.sender.outcomes["503"]
        self.sender.allowed += self.portion
        wait_for("receiver that answers no 503", lambda: self.sender.outcomes["503"] == before)

    def finish(self) -> None:
        self.sender.allowed = self.sender.count
        wait_for("webhooks with no 200", lambda: self.sender.count - self.sender.accepted)
        wait_for("sender", self.sender.is_alive)
        wait_for("unfinished messages", count_unfinished)


def count_unfinished() -> int:
    row = json.loads(helper("inbox-stat", "--json", "-i", "hooks"))
    return sum(row[state] for state in ("ready", "scheduled", "blocked", "leased", "retrying"))


def start_services(receiver_port: str) -> None:
    port = helper("free_port")
    keys = [] if options.sabotage else ["--key-from", ".data.object.customer"]
    services.append(Service("application", "hooks", [HERE / "webhook-application", port],
                            {**os.environ, "SIGNING_SECRET": SIGNING_SECRET}))
    services.append(Service(
        "worker", "hooks",
        ["inbox-process", "-i", "hooks", "-j", "16", "--to", f"http://127.0.0.1:{port}/hooks",
         "--lease", "3s", "--retry-delay", "50ms", "--retry-max-delay", "500ms"],
        {**os.environ, "INBOX_HTTP_SECRET": SIGNING_SECRET}))
    services.append(Service(
        "ingester", "0",
        ["inbox-ingest", "-i", "hooks", "--verbose", *keys, "--tenant-from", ".account",
         "--from", f"webhook://127.0.0.1:{receiver_port}/stripe?verify=stripe"],
        {**os.environ, "INBOX_WEBHOOK_SECRET": WEBHOOK_SECRET}))


def inflict(number: int, kind: str, traffic: Traffic) -> None:
    action, role = kind.split()
    traffic.flow()
    victim = wait_for_pid(role)
    began = time.monotonic()
    if role == "postgres":
        kill_postgres(victim, while_down=traffic.meet_outage)
    elif action == "kill":
        kill(role, victim)
    else:
        overlap(str(number), traffic.flow)
    successor = wait_for_pid(role, other_than=victim)
    append("faults", [json.dumps({"kind": kind, "began": began, "ended": time.monotonic(),
                                  "victim": victim, "successor": successor})])


def main() -> None:
    began = time.monotonic()
    chance = random.Random(options.seed)
    kinds = [kind for _ in range(ROUNDS) for kind in chance.sample(KINDS, len(KINDS))]
    for log in ("webhooks", "requests", "deliveries", "faults"):
        Path(log).touch()
    helper("inbox-ctl", "migrate")
    port = helper("free_port")
    start_services(port)
    sender = Sender(int(port), WEBHOOK_SECRET, options.count, options.seed)
    sender.start()
    # Traffic flows before each fault, within each overlap, and after the last fault.
    flows = len(kinds) + kinds.count("overlap ingester") + 1
    traffic = Traffic(sender, 2 * flows + kinds.count("kill postgres"))
    with contextlib.suppress(Stalled):
        for number, kind in enumerate(kinds, 1):
            inflict(number, kind, traffic)
        traffic.finish()
    shutil.copy(postgres_file("server.log"), "postgres.log")
    Path("stored").write_text(helper("inbox-stat", "--messages"), encoding="utf-8")
    print(f"seed {options.seed}: {sender.accepted} webhooks in {time.monotonic() - began:.0f}s",
          flush=True)


run_and_judge(main, [HERE / "webhook-check", str(options.count)], options.keep)
