"""The processes that the faults hit, and the load that they carry."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

HERE = Path(__file__).parent
LEASE_SECONDS = 2
WITNESS = ["--", "witness", "runs"]

# An inbox for each way to run. Each has two workers, one of them behind a proxy, and two ingesters.
WAYS = {
    "single": ["-j", "2", "--immediate-retries", "1", *WITNESS],
    "batch": ["--batch-size", "10", "--batch-wait", "100ms", *WITNESS],
    "stream": ["--stream", "-j", "2", *WITNESS],
    "sql": ["--sql", "CALL apply($1)"],
    "forward": ["--to", "inbox:out"],
}


def helper(*words):
    """Call a function of tests/helpers, and return what it prints."""
    script = 'unset BATS_VERSION; source "$ROOT/tests/helpers/common.bash"; "$@"'
    return subprocess.run(["bash", "-c", script, "bash", *words], check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout.strip()


class Service:
    """A process that is started again whenever it ends."""

    def __init__(self, role, name, argv, env=None):
        self.role, self.name, self.argv, self.env = role, f"{role}-{name}", argv, env
        self.surprises = []
        self.start()

    def start(self):
        self.signalled = False
        with open(self.name + ".log", "ab") as log:
            self.process = subprocess.Popen(self.argv, env=self.env, stdin=subprocess.DEVNULL,
                                            stdout=log, stderr=log)

    def revive(self):
        if self.process.poll() is None:
            return
        if not self.signalled or self.process.returncode not in (0, 69, -9, -15):
            self.surprises.append(f"{self.name} ended with status {self.process.returncode}")
        self.start()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.surprises.append(f"{self.name} did not stop")
            self.process.kill()


def queue_url(inbox):
    return f"{os.environ['AMQP_URL']}?queue={inbox}&heartbeat=2"


def ingest_argv(inbox):
    return ["inbox-ingest", "-i", inbox, "--key-from", ".key"]


def services_of(inbox, acks_early):
    ingest = [*ingest_argv(inbox), "--batch-wait", "400ms"]
    broker = ["--from", queue_url(inbox)]
    if acks_early:
        broker = ["--", HERE / "early-ack", "inbox-amqp", "consume"]
    process = ["inbox-process", "-i", inbox, "--lease", f"{LEASE_SECONDS}s", "--poll", "250ms",
               "--grace", "1s", "--retry-delay", "20ms", "--retry-max-delay", "200ms"]
    port, target = helper("free_port"), helper("pg_port", "chaos")
    proxied = os.environ["INBOX_DB"].replace(f":{target}/", f":{port}/")
    helper("queue_declare", inbox, "quorum" if inbox == "stream" else "classic")
    Path(inbox + ".journal").touch()
    Path(inbox + ".receipts").touch()
    return [
        Service("proxy", inbox, [HERE.parent / "proxy", port, target]),
        Service("worker", inbox, process + WAYS[inbox]),
        Service("worker", inbox + "-proxied", [*process, "--db", proxied, *WAYS[inbox]]),
        Service("ingester", inbox + "-broker", ingest + broker,
                {**os.environ, "INBOX_URL": queue_url(inbox)}),
        Service("ingester", inbox + "-journal", [*ingest, "--", HERE / "source", inbox]),
    ]


class Operator(threading.Thread):
    """Releases the keys that dead letters hold. It may fail while the database is down."""

    def __init__(self):
        super().__init__(daemon=True)

    def run(self):
        while True:
            subprocess.run(["inbox-ctl", "cancel", "--all-inboxes", "--state", "dead"],
                           stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
            time.sleep(0.5)


class Feeder(threading.Thread):
    """Offers messages to one inbox, through the broker and a journal. A tenth of them come
    twice, and now and then a different message, a rival, comes under an id that is taken."""

    def __init__(self, inbox, chance):
        super().__init__(daemon=True)
        self.inbox, self.chance = inbox, chance
        self.count = 0
        self.unconfirmed = []
        self.stopping = threading.Event()

    def payload(self, ordered):
        self.count += 1
        payload = {"id": f"{self.inbox}:{self.count}", "act": "ok", "ms": self.chance.randrange(20)}
        if self.inbox != "forward":
            payload["act"] = self.chance.choices(["ok", "flaky", "reject", "poison"],
                                                 [940, 50, 7, 3])[0]
        if self.chance.random() < 0.5:
            payload |= {"key": f"{ordered}-{self.chance.randrange(8)}", "ordered": ordered}
        return payload

    def burst(self, ordered):
        payloads = [self.payload(ordered) for _ in range(10)]
        rivals = [{**payload, "rival": True} for payload in payloads if self.chance.random() < 0.03]
        for name, offered in (("published", payloads), ("rivals", rivals)):
            with open(name, "a", encoding="utf-8") as file:
                file.write("".join(json.dumps(payload) + "\n" for payload in offered))
        return [*payloads, *rivals, self.chance.choice(payloads + 3 * rivals)]

    def publish(self):
        lines = "".join(json.dumps(payload) + "\n" for payload in self.unconfirmed)
        if subprocess.run(["timeout", "10", "queue", "publish", self.inbox], input=lines, text=True,
                          stderr=subprocess.DEVNULL, check=False).returncode == 0:
            self.unconfirmed = []

    def run(self):
        while not self.stopping.wait(0.5):
            with open(self.inbox + ".journal", "a", encoding="utf-8") as journal:
                journal.write("".join(json.dumps({"id": payload["id"], "payload": payload}) + "\n"
                                      for payload in self.burst(True)))
            self.unconfirmed += self.burst(False)
            self.publish()
        while self.unconfirmed:
            time.sleep(0.5)
            self.publish()
