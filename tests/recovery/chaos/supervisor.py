"""Keeps a load's services running while it waits for progress, and gives the verdict."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from fleet import Service

GIVE_UP_SECONDS = 90  # with no progress

services: list[Service] = []
problems: list[str] = []


def pause(seconds: float) -> None:
    time.sleep(seconds)
    for service in services:
        service.revive()


def wait_for_none(what: str, count: Callable[[], int], poll_seconds: float = 0.5) -> bool:
    """False, with a problem noted, if the count stops falling."""
    least, since = float("inf"), time.monotonic()
    while left := count():
        if left < least:
            least, since = left, time.monotonic()
        if time.monotonic() - since > GIVE_UP_SECONDS:
            problems.append(f"gave up on {left} {what}")
            return False
        pause(poll_seconds)
    return True


def retire(*roles: str) -> None:
    for service in [service for service in reversed(services) if service.role in roles]:
        services.remove(service)
        service.stop()
        problems.extend(service.surprises)


def run_and_judge(load: Callable[[], None], checker: list[str | Path],
                  keep: Path | None) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        load()
    finally:
        retire(*(service.role for service in services))
        if keep:
            shutil.copytree(".", keep, dirs_exist_ok=True)
    for problem in problems:
        print("FAILED", problem, flush=True)
    sys.exit(subprocess.run(checker, check=False).returncode or bool(problems))
