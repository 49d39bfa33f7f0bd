"""The faults of the webhook load. Each returns when its victim has ended."""

import os
import select
import signal
from collections.abc import Callable
from pathlib import Path

from faults import children, send
from fleet import Service, helper
from supervisor import problems, services, wait_for_none

KINDS = ["kill ingester", "kill receiver", "kill worker", "kill publisher", "kill application",
         "kill postgres", "overlap ingester"]
# The receiver and the publisher are the inbox-http children of these.
PARENTS = {"receiver": "ingester", "publisher": "worker"}


class Stalled(Exception):
    """The run cannot go on. The reason is among the problems."""


def wait_for(what: str, count: Callable[[], int]) -> None:
    if not wait_for_none(what, lambda: max(count(), 0), poll_seconds=0.02):
        raise Stalled


def wait_for_ends(what: str, descriptors: list[int]) -> None:
    """The descriptor of a process becomes readable when the process has ended."""
    wait_for(what, lambda: len(descriptors) - len(select.select(descriptors, [], [], 0)[0]))
    for descriptor in descriptors:
        os.close(descriptor)


def service_of(role: str) -> Service:
    return next(service for service in services if service.role == role)


def postgres_file(name: str) -> Path:
    return Path(helper("pg_dir", "chaos"), name)


def find_pid(role: str) -> int | None:
    if role == "postgres":
        return int(postgres_file("postmaster.pid").read_text().split()[0])
    if role in PARENTS:
        return next(iter(children(service_of(PARENTS[role]).process.pid, "inbox-http")), None)
    return service_of(role).process.pid


def wait_for_pid(role: str, other_than: int | None = None) -> int:
    pid = None

    def is_missing() -> bool:
        nonlocal pid
        pid = find_pid(role)
        return pid in (None, other_than)

    wait_for(f"missing {role}", is_missing)
    assert pid
    return pid


def kill_postgres(postmaster: int, while_down: Callable[[], None]) -> None:
    """No process gets to write anything more, so what is only in the server's memory is lost."""
    stopped = send([postmaster], signal.SIGSTOP)  # so that it starts no further child
    stat = Path(f"/proc/{postmaster}/stat")
    wait_for("running postmaster", lambda: ") T " not in stat.read_text())
    killed = send([*children(postmaster), postmaster], signal.SIGKILL)
    wait_for_ends("processes of PostgreSQL", stopped + killed)
    # PostgreSQL takes a postmaster that nobody has reaped yet for the owner of its lock files.
    pid_file = postgres_file("postmaster.pid")
    for lock in [pid_file, *pid_file.parent.glob(".s.PGSQL.*.lock")]:
        lock.unlink()
    try:
        while_down()
    finally:
        helper("pg_start", "chaos")


def kill(role: str, pid: int) -> None:
    """Only the victim gets the signal. Its children must then end by themselves."""
    if role not in PARENTS:
        service_of(role).signalled = True
    orphans = send(children(pid), 0)
    wait_for_ends(f"processes of the killed {role}", send([pid], signal.SIGKILL) + orphans)


def overlap(name: str, let_traffic_flow: Callable[[], None]) -> None:
    """Start a second ingester, let both take requests, and stop the first."""
    old = service_of("ingester")
    new = Service("ingester", name, old.argv, old.env)
    services.append(new)
    wait_for("ingester that does not listen",
             lambda: b"listening on" not in Path(new.name + ".log").read_bytes())
    let_traffic_flow()
    services.remove(old)
    old.stop()
    problems.extend(old.surprises)
    if old.process.returncode:
        problems.append(f"{old.name} ended with status {old.process.returncode} after TERM")
