"""One round of the measurement of --sql. It yields figures as those of measures.py do."""

from pathlib import Path

from measures import COUNT, Figures, drain, expect, ingest, run, sql, start_afresh

INSERT = "INSERT INTO effect VALUES ($1)"


def new_table() -> None:
    sql("SET client_min_messages = warning", "DROP TABLE IF EXISTS effect",
        "CREATE TABLE effect (envelope json)", db="INBOX_DB")
    sql("CHECKPOINT")


def statements() -> Figures:
    """Ours goes first, so that the bare client can insert the very rows that it did."""
    start_afresh()
    ingest()
    new_table()
    yield "drain sql", drain("--batch-size", 100, "--sql", INSERT, counts=False)
    expect("rows of --sql", sql("SELECT count(*) FROM effect"), COUNT)
    rows = Path("rows.ndjson")
    rows.write_text(sql("TABLE effect") + "\n")
    new_table()
    yield "inserts pipelined", COUNT / run("inserts", INSERT, stdin=rows)[0]
    expect("rows of pipelined INSERTs", sql("SELECT count(*) FROM effect"), COUNT)
    sql("DROP TABLE effect")
