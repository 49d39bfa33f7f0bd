"""Busy keys, measured as in measures.py."""

from entrances import commits
from measures import COUNT, Figures, drain, drain_in_c, first_lines, ingest, rewrite, start_afresh

IN_ONE_KEY = COUNT // 40


def one_key() -> Figures:
    start_afresh()
    ingest(first_lines(rewrite("key.ndjson", lambda _: {"key": "k"}), IN_ONE_KEY), IN_ONE_KEY)
    yield "commits beside key", commits(1)
    yield "drain one key", drain_in_c(IN_ONE_KEY)


def ten_keys() -> Figures:
    start_afresh()
    ingest(rewrite("keys.ndjson", lambda number: {"key": f"k{number % 10}"}))
    yield "drain ten keys", drain("--batch-size", 1000, "--key-run", 100, "--", "wc", "-l")
