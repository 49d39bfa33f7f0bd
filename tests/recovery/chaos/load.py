"""What every entrance offers, and how it tells the checker."""

import json
import os

LEASE_SECONDS = 2
TENANTS = ["large", "large", "small", None]
ACTS = {"ok": 937, "flaky": 50, "reject": 7, "poison": 3,
        "hold-inbox": 1, "hold-tenant": 1, "hold-worker": 1}


def append(path, lines):
    """One write, so that the lines of several processes never mix."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.write(descriptor, "".join(line + "\n" for line in lines).encode())
    os.close(descriptor)


def record(event, ids):
    """Record "offered" before a message can be accepted, and the others after they happen."""
    append("timeline", [f"{event} {id}" for id in ids])


def in_key(entrance, number):
    """The members of a payload that has a key. All of a key's messages are of one tenant."""
    return {"key": f"{entrance}-{number}", "tenant": TENANTS[number % len(TENANTS)]}


def new_payload(id, chance):
    payload = {"id": id, "act": "ok", "ms": chance.randrange(20), "tenant": chance.choice(TENANTS)}
    if not id.startswith("forward:"):
        payload["act"] = chance.choices(list(ACTS), ACTS.values())[0]
    return payload


def endings(payload, chance):
    """Members by which a message may end without running. One key of each entrance has messages
    that supersede, some of them after a delay."""
    members = {}
    if chance.random() < 0.1:
        members["ttl"] = chance.choice([0, 0.05, 0.3, 1, 3])
    if payload.get("key", "").endswith("-2") and chance.random() < 0.6:
        members |= {"supersede": True, "delay": chance.choice([0, 0.5])}
    return members


def envelope_of(payload):
    """The payload repeats the envelope's members, so that the checker knows what was asked."""
    names = ("id", "key", "tenant", "ttl", "supersede", "delay")
    return json.dumps({name: payload[name] for name in names if name in payload}
                      | {"payload": payload})
