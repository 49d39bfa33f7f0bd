"""The measurements of inbox-http, in the manner of measures.py."""

import hmac
import json
import os
import re
import resource
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measures import (COUNT, HERE, MESSAGES, PEERS, Figures, depth, drain, expect, ingest, run, sql,
                      start_afresh)

SECRET = "whsec_bench"
SECONDS = 5
MANY = 1000

NGINX = """daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
http {{ access_log off; keepalive_requests 100000000;
        server {{ listen 127.0.0.1:{port} backlog=4096; return 204; }} }}"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(port: int, *argv: object) -> Iterator[int]:
    """Gives the server's pid, once it listens."""
    environment = os.environ | {"INBOX_WEBHOOK_SECRET": SECRET}
    with subprocess.Popen([str(word) for word in argv], env=environment) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield server.pid
        finally:
            server.terminate()


def sign_webhooks() -> None:
    """The messages as Stripe would send them, in a line each: the signature, and the body."""
    now = int(time.time())
    with open("webhooks", "w") as out:
        for line in MESSAGES.read_text().splitlines():
            digest = hmac.digest(SECRET.encode(), f"{now}.{line}".encode(), "sha256").hex()
            print(f"t={now},v1={digest} {line}", file=out)


def wrk(port: int, connections: int, *arguments: object) -> tuple[int, float]:
    """Returns how many requests were answered, all of them with 2xx, and in how many seconds."""
    _, report = run("wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "--timeout", "10s",
                    "-s", HERE / "post.lua", f"http://127.0.0.1:{port}/in", "--", *arguments)
    expect("lines about wrk's failed requests", len(re.findall("Non-2xx|errors", report)), 0)
    answered = int(re.search(r"(\d+) requests in", report)[1])
    return answered, answered / float(re.search(r"Requests/sec: *([\d.]+)", report)[1])


def stored_a_second(port: int, count_stored: str) -> float:
    """The webhooks are sent again if they run out, and only the first time counts."""
    answered, seconds = wrk(port, 64, "webhooks", "webhooks")
    new = min(answered, COUNT)
    expect("whether all that was answered is stored", int(sql(count_stored)) >= new - 1, True)
    return new / seconds


def peak_of(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def allow_many_files() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8 * MANY), most))


def webhooks() -> Figures:
    allow_many_files()
    sign_webhooks()
    start_afresh()
    port = free_port()
    url = f"webhook://127.0.0.1:{port}/in?verify=stripe"
    with serving(port, "inbox-ingest", "--from", url) as pid:
        yield "webhooks", stored_a_second(port, "SELECT count(*) FROM inbox.message")
        wrk(port, MANY, "webhooks", "webhooks")
        receiver = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        yield "receiver memory", peak_of(receiver)
    start_afresh()
    port = free_port()
    with serving(port, "node", PEERS / "receiver.mjs", port) as pid:
        yield "node webhooks", stored_a_second(
            port, "SELECT count(*) FROM graphile_worker._private_jobs")
        wrk(port, MANY, "webhooks", "webhooks")
        yield "node memory", peak_of(pid)


def posts() -> Figures:
    allow_many_files()
    port = free_port()
    url = f"http://127.0.0.1:{port}/in"
    Path("nginx.conf").write_text(NGINX.format(port=port))
    with MESSAGES.open() as messages:
        body = json.dumps(json.loads(messages.readline())["payload"], separators=(",", ":"))
    with serving(port, "/usr/sbin/nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"):
        start_afresh()
        ingest()
        yield "posts", drain("-j", 64, "--to", url, counts=False)
        answered, seconds = wrk(port, 64, "body", body)
        yield "wrk posts", answered / seconds
        start_afresh()
        ingest()
        drain("-j", MANY, "--to", url, "--use", "time -f %M -o peak", counts=False)
        expect("dead letters", depth("dead"), 0)
        yield "publisher memory", int(Path("peak").read_text()) / 1024
