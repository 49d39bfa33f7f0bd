#!/usr/bin/env python3
"""Ingest, handle and prune at once, and fail unless size, memory and latency level off."""

import json
import os
import random
import statistics
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO

SECONDS = float(os.environ.get("MINUTES", 20)) * 60
RATE = int(os.environ.get("RATE", 5000))
PERIODS = 10
WRITES_A_SECOND = 50
HANDLER = Path(__file__).parent / "soak-handler.py"


@dataclass
class Period:
    stored: int
    size_mb: float
    ingester_mb: float
    worker_mb: float
    median_ms: float
    p99_ms: float


def envelope(rng: random.Random, number: int) -> str:
    """One in ten has a key, one in a thousand fails once, and one in fifty is timed."""
    message: dict[str, object] = {"id": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
                                  "type": "flaky" if number % 1000 == 2 else "order.placed"}
    payload: dict[str, object] = {"order": number, "note": rng.randbytes(90).hex()}
    if number % 10 == 1:
        message["key"] = f"c-{rng.randrange(10**6)}"
    if number % 50 == 0:
        payload["sent"] = time.monotonic()
    return json.dumps(message | {"payload": payload}, separators=(",", ":")) + "\n"


def feed(pipe: IO[str], total: int) -> None:
    rng = random.Random(1)
    began = time.monotonic()
    step = RATE // WRITES_A_SECOND
    with pipe:
        for first in range(0, total, step):
            time.sleep(max(began + first / RATE - time.monotonic(), 0))
            pipe.writelines(envelope(rng, n) for n in range(first, min(first + step, total)))
            pipe.flush()


def status() -> dict:
    return json.loads(subprocess.check_output(["inbox-stat", "--json"]))


def memory_mb(process: subprocess.Popen) -> float:
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def sample(ingester: subprocess.Popen, workers: list[subprocess.Popen], times: IO[str]) -> Period:
    latencies = [float(line) for line in times if line.endswith("\n") and line.strip()]
    now = status()
    return Period(now["done"], now["store_bytes"] / 1e6, memory_mb(ingester),
                  max(map(memory_mb, workers)), statistics.median(latencies),
                  statistics.quantiles(latencies, n=100)[98])


def soak(total: int) -> list[Period]:
    periods = []
    with open("latencies", "a") as out, open("latencies") as times, open("notes", "a") as notes:
        workers = [subprocess.Popen(["inbox-process", "--stream", "--", HANDLER], stdout=out,
                                    stderr=notes) for _ in range(2)]
        ingester = subprocess.Popen(["inbox-ingest"], stdin=subprocess.PIPE, text=True)
        try:
            threading.Thread(target=feed, args=(ingester.stdin, total), daemon=True).start()
            began = time.monotonic()
            print("| Minute | Ids kept | Store | Ingester | Worker | Median | 99th percentile |\n"
                  "|--:|--:|--:|--:|--:|--:|--:|")
            for number in range(1, PERIODS + 1):
                time.sleep(began + number * SECONDS / PERIODS - 1 - time.monotonic())
                periods.append(p := sample(ingester, workers, times))
                print(f"| {number * SECONDS / PERIODS / 60:g} | {p.stored:,} | {p.size_mb:.0f} MB "
                      f"| {p.ingester_mb:.1f} MB | {p.worker_mb:.1f} MB | {p.median_ms:.0f} ms "
                      f"| {p.p99_ms:.0f} ms |", flush=True)
            ingester.wait(timeout=30)  # or it has not kept the pace
            deadline = time.monotonic() + 30
            while status()["counters"]["succeeded"] < total and time.monotonic() < deadline:
                time.sleep(0.5)
        finally:
            for process in ingester, *workers:
                process.terminate()
                process.wait()
    return periods


def find_faults(periods: list[Period], total: int) -> list[str]:
    """The last three periods may exceed the three before them only by noise."""
    allowed = {"stored": 1.1, "size_mb": 1.1, "ingester_mb": 1.1, "worker_mb": 1.1,
               "median_ms": 1.5, "p99_ms": 2.0}
    succeeded = status()["counters"]["succeeded"]
    faults = [] if succeeded == total else [f"{succeeded:,} of {total:,} messages are done"]
    for name, most in allowed.items():
        earlier, later = (statistics.median(getattr(period, name) for period in part)
                          for part in (periods[-6:-3], periods[-3:]))
        if later > earlier * most:
            faults.append(f"{name} has grown from {earlier:,.1f} to {later:,.1f}")
    return faults


def main() -> None:
    total = int(SECONDS * RATE)
    subprocess.check_call(["inbox-ctl", "set", f"keep-payloads={SECONDS / 20:g}s",
                           f"keep-ids={SECONDS * 3 / 20:g}s"])
    if faults := find_faults(soak(total), total):
        raise SystemExit("soak: " + "; ".join(faults))
    print(f"\nAll {total:,} messages are done, and every figure has levelled off.")


if __name__ == "__main__":
    main()
