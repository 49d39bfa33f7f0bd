"""The processes that the faults hit, and the load that they carry."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

from load import LEASE_SECONDS, append, endings, envelope_of, in_key, new_payload, record

HERE = Path(__file__).parent
WITNESS = ["--", "witness", "runs", "times"]

# An inbox for each way to run. Each has two ingesters, and two workers with a proxy before one.
WAYS = {
    "single": ["-j", "2", "--immediate-retries", "1", *WITNESS],
    "batch": ["--batch-size", "10", "--batch-wait", "100ms", *WITNESS],
    "stream": ["--stream", "-j", "2", *WITNESS],
    "sql": ["--sql", "CALL apply($1)", "--batch-size", "4", "--batch-wait", "20ms"],
    "forward": ["--to", "inbox:out"],
    "limited": ["-j", "6", "--immediate-retries", "1", *WITNESS],
}

# The last inbox has these limits, and two more workers, so that three ways to run share them.
LIMITS = {
    None: {"concurrency": 6, "rate": "24/0.5s",
           "tenant-concurrency": 2, "tenant-rate": "7/0.5s"},
    "large": {"concurrency": 4, "rate": "14/0.5s"},
}
MORE_WAYS = {"limited": ["batch", "stream"]}

# Both workers of these inboxes, and the journal's ingester, reach the database over a slow link. A
# worker with a fast link would take nearly every message. One message in a hundred is large.
SLOW_LINKS = {
    "batch": ["--round-trip", "20", "--megabits", "2"],
    "stream": ["--round-trip", "40", "--megabits", "4"],
}
LARGE_BYTES = 64 * 1024
APPLICATIONS = 3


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
    return ["inbox-ingest", "-i", inbox, "--key-from", ".key", "--tenant-from", ".tenant"]


def new_proxy(name, options):
    """The service, and the connection string that leads through it."""
    port, target = helper("free_port"), helper("pg_port", "chaos")
    return (Service("proxy", name, [HERE.parent / "proxy", port, target, *options]),
            os.environ["INBOX_DB"].replace(f":{target}/", f":{port}/"))


def applications(seed):
    return [Service("application", str(number),
                    [HERE / "application", f"app{number}", str(seed), *WAYS])
            for number in range(APPLICATIONS)]


def services_of(inbox, acks_early):
    ingest = [*ingest_argv(inbox), "--batch-wait", "400ms"]
    broker = ["--from", queue_url(inbox)]
    if acks_early:
        broker = ["--", HERE / "early-ack", "inbox-amqp", "consume"]
    process = ["inbox-process", "-i", inbox, "--lease", f"{LEASE_SECONDS}s", "--poll", "250ms",
               "--grace", "1s", "--retry-delay", "20ms", "--retry-max-delay", "200ms"]
    proxy, proxied = new_proxy(inbox, SLOW_LINKS.get(inbox, []))
    proxies, db = [proxy], os.environ["INBOX_DB"]
    if inbox in SLOW_LINKS:
        proxy, db = new_proxy(inbox + "-shared", SLOW_LINKS[inbox])
        proxies.append(proxy)
        append("slow-inboxes", [inbox])
    helper("queue_declare", inbox, "quorum" if inbox == "stream" else "classic")
    Path(inbox + ".journal").touch()
    Path(inbox + ".receipts").touch()
    return [
        *proxies,
        Service("worker", inbox, [*process, "--db", db, *WAYS[inbox]]),
        Service("worker", inbox + "-proxied", [*process, "--db", proxied, *WAYS[inbox]]),
        *(Service("worker", f"{inbox}-{way}", [*process, "--db", db, *WAYS[way]])
          for way in MORE_WAYS.get(inbox, [])),
        Service("ingester", inbox + "-broker", ingest + broker,
                {**os.environ, "INBOX_URL": queue_url(inbox)}),
        Service("ingester", inbox + "-journal",
                [*ingest, "--db", db, "--", HERE / "source", inbox]),
    ]


def set_limits(only_on_paper):
    for tenant, limits in LIMITS.items():
        append("limits", [json.dumps({"inbox": "limited", "tenant": tenant, **limits})])
        if not only_on_paper:
            helper("inbox-ctl", "set", "-i", "limited", *(["--tenant", tenant] if tenant else []),
                   *(f"{name}={value}" for name, value in limits.items()))


class Operator(threading.Thread):
    """Releases the keys that dead letters hold, and notes the holds that are in force. It may fail
    while the database is down."""

    HOLDS = """SELECT json_build_object('inbox', inbox, 'scope', scope, 'until', ends_at,
                                        'seen_at', clock_timestamp())
               FROM inbox.hold WHERE ends_at > now()"""

    def __init__(self):
        super().__init__(daemon=True)

    def run(self):
        while True:
            subprocess.run(["inbox-ctl", "cancel", "--all-inboxes", "--state", "dead"],
                           stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
            holds = subprocess.run(["psql", "-XAtc", self.HOLDS, os.environ["INBOX_DB"]], text=True,
                                   stdin=subprocess.DEVNULL, capture_output=True, check=False)
            append("holds", holds.stdout.splitlines())
            time.sleep(0.4)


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
        payload = new_payload(f"{self.inbox}:{self.count}", self.chance)
        if self.inbox in SLOW_LINKS and self.count % 100 == 1:
            payload |= {"act": "ok", "padding": self.chance.randbytes(LARGE_BYTES // 2).hex()}
        if self.chance.random() < 0.5:
            payload |= in_key("journal" if ordered else "broker", self.chance.randrange(8))
            payload["ordered"] = ordered
        # Only the journal carries envelopes.
        return payload | endings(payload, self.chance) if ordered else payload

    def burst(self, ordered):
        payloads = [self.payload(ordered) for _ in range(10)]
        rivals = [{**payload, "rival": True} for payload in payloads if self.chance.random() < 0.03]
        append("published", map(json.dumps, payloads))
        append("rivals", map(json.dumps, rivals))
        record("offered", [payload["id"] for payload in payloads])
        return [*payloads, *rivals, self.chance.choice(payloads + 3 * rivals)]

    def publish(self):
        lines = "".join(json.dumps(payload) + "\n" for payload in self.unconfirmed)
        if subprocess.run(["timeout", "10", "queue", "publish", self.inbox], input=lines, text=True,
                          stderr=subprocess.DEVNULL, check=False).returncode == 0:
            self.unconfirmed = []

    def run(self):
        while not self.stopping.wait(0.5):
            append(self.inbox + ".journal", map(envelope_of, self.burst(True)))
            self.unconfirmed += self.burst(False)
            self.publish()
        while self.unconfirmed:
            time.sleep(0.5)
            self.publish()
