"""What can go wrong. A fault returns False if it finds no victim."""

import contextlib
import os
import signal
import subprocess
import threading
from pathlib import Path

from fleet import helper
from load import LEASE_SECONDS

# Half of the freezes outlast a lease.
FREEZE_SECONDS = [LEASE_SECONDS * share for share in (0.2, 0.6, 1.5, 2)]

# How often each comes in 50 faults.
DECK = {
    "kill worker": 6, "stop worker": 3, "freeze worker": 5,
    "kill handler": 4, "freeze handler": 3,
    "kill ingester": 4, "stop ingester": 2, "freeze ingester": 2,
    "kill source": 3, "freeze source": 2,
    "kill application": 2, "freeze application": 1,
    "kill proxy": 3, "freeze proxy": 5,
    "crash postgres": 2, "freeze postgres": 1,
    "crash rabbitmq": 1, "freeze rabbitmq": 1,
}


def children(pid, name=None):
    found = []
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if not name or Path(f"/proc/{child}/comm").read_text().strip() == name:
                    found.append(int(child))
    return found


def send(pids, number):
    """Signal those that still exist. Returns descriptors, since a pid may be reused."""
    reached = []
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            descriptor = os.pidfd_open(pid)
            reached.append(descriptor)
            signal.pidfd_send_signal(descriptor, number)
    return reached


class Faults:
    def __init__(self, services, chance):
        self.services, self.chance = services, chance
        self.mending = {}  # for each victim that is down or frozen, the thread that brings it back
        self.errors = []

    def inflict(self, kind):
        action, role = kind.split()
        if role in ("postgres", "rabbitmq"):
            return self.is_up(role) and self.hit_server(action, role)
        parent = {"handler": "worker", "source": "ingester"}.get(role, role)
        services = [service for service in self.services if service.role == parent]
        for service in self.chance.sample(services, len(services)):
            pids = [service.process.pid]
            if role != parent:
                pids = children(pids[0], "witness" if role == "handler" else None)
            if pids and self.is_up(pids[0]):
                service.signalled |= role == parent and action != "freeze"
                return self.hit(action, pids[0], pids[:1])
        return False

    def hit_server(self, action, server):
        prefix = {"postgres": "pg", "rabbitmq": "rabbit"}[server]
        if action == "crash":
            return self.mend(server, 0, lambda: [helper(prefix + step, "chaos")
                                                 for step in ("_crash", "_start")])
        if server == "rabbitmq":
            return self.hit(action, server, [int(helper("rabbit_pid", "chaos"))])
        pid = int(Path(helper("pg_dir", "chaos"), "postmaster.pid").read_text().split()[0])
        return self.hit(action, server, [pid, *children(pid)])

    def hit(self, action, victim, pids):
        number = {"kill": signal.SIGKILL, "stop": signal.SIGTERM, "freeze": signal.SIGSTOP}[action]
        reached = send(pids, number)

        def thaw():
            for descriptor in reached:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(descriptor, signal.SIGCONT)
                os.close(descriptor)

        seconds = self.chance.choice(FREEZE_SECONDS) if action == "freeze" else 0
        return bool(reached) and self.mend(victim, seconds, thaw)

    def mend(self, victim, seconds, cure):
        def guarded():
            try:
                cure()
            except subprocess.CalledProcessError as error:
                self.errors.append(f"{victim} did not come back: {error}")

        self.mending[victim] = threading.Timer(seconds, guarded)
        self.mending[victim].start()
        return True

    def is_up(self, victim):
        return victim not in self.mending or not self.mending[victim].is_alive()

    def are_over(self):
        return all(map(self.is_up, self.mending))
