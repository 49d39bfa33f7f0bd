"""What every entrance offers, and how it tells the checker."""

import os

LEASE_SECONDS = 2


def append(path, lines):
    """One write, so that the lines of several processes never mix."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.write(descriptor, "".join(line + "\n" for line in lines).encode())
    os.close(descriptor)


def record(event, ids):
    """Record "offered" before a message can be accepted, and the others after they happen."""
    append("timeline", [f"{event} {id}" for id in ids])


def key_name(entrance, number):
    return f"{entrance}-{number}"


def new_payload(id, chance):
    payload = {"id": id, "act": "ok", "ms": chance.randrange(20)}
    if not id.startswith("forward:"):
        payload["act"] = chance.choices(["ok", "flaky", "reject", "poison"], [940, 50, 7, 3])[0]
    return payload
