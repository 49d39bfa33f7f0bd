"""A sender like Stripe, which signs each webhook and repeats it until the answer is 200.

Each key belongs to one lane, and a lane sends its next webhook only after a 200 for the one before.
So the sender's log gives each key's order of acceptance, with no help from the database."""

import asyncio
import hmac
import json
import random
import threading
import time
from collections import Counter
from typing import NamedTuple

from http_message import BROKEN, format_message, read_message
from load import append

LANES = 48
KEYS_PER_LANE = 10
TENANTS = 16
REQUESTS_PER_CONNECTION = 40
RETRY_SECONDS = 0.1
# A receiver that is stopping may close a connection that has been idle for this long.
IDLE_SECONDS = 1
# What the application is to do before it accepts a webhook, and how many in 10,000 ask for that.
REFUSALS = {(): 9850, ("500",): 70, ("close",): 55, ("500", "close", "500"): 20, ("429",): 5}
NOTES = ["plain", "Zoë paid 5 € \N{PARTY POPPER}", 'a "quote", a \\ and a\nnew line', "x" * 2000]


class Webhook(NamedTuple):
    id: str
    key: str
    body: str


def new_webhook(lane: int, number: int, chance: random.Random) -> Webhook:
    """A lane's first keys are its busiest. The bodies are laid out in several ways."""
    customer = lane * KEYS_PER_LANE + int(chance.random() ** 2 * KEYS_PER_LANE)
    id, key = f"evt_{number}", f"cus_{customer}"
    event = {"id": id, "type": "invoice.paid", "account": f"acct_{customer % TENANTS}",
             "refusals": chance.choices(list(REFUSALS), list(REFUSALS.values()))[0],
             "data": {"object": {"customer": key, "amount": chance.randrange(10 ** 6) / 100,
                                 "note": chance.choices(NOTES, [60, 20, 19, 1])[0]}}}
    return Webhook(id, key, json.dumps(event, indent=chance.choice([None, 2]),
                                       ensure_ascii=chance.random() < 0.5))


class Client:
    """One connection at a time. It logs every request in `requests`, and counts the outcomes."""

    def __init__(self, port: int, secret: str, outcomes: Counter[str]) -> None:
        self.port, self.secret, self.outcomes = port, secret, outcomes
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self.uses = 0
        self.used_at = 0.0

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
        self.streams = None

    def signed_request(self, body: bytes) -> bytes:
        now = int(time.time())
        signature = hmac.digest(self.secret.encode(), b"%d.%s" % (now, body), "sha256").hex()
        return format_message("POST /stripe HTTP/1.1", {
            "Host": f"127.0.0.1:{self.port}", "Content-Type": "application/json; charset=utf-8",
            "Stripe-Signature": f"t={now},v1={signature}"}, body)

    async def post(self, body: bytes) -> str:
        """The status; "refused"; "broken"; or "stale", if a connection broke that had been idle."""
        began = time.monotonic()
        try:
            if not self.streams or self.streams[0].at_eof() or self.uses >= REQUESTS_PER_CONNECTION:
                self.close()
                self.uses, self.used_at = 0, began
                self.streams = await asyncio.open_connection("127.0.0.1", self.port)
            reader, writer = self.streams
            writer.write(self.signed_request(body))
            answer = await read_message(reader)
        except BROKEN as error:
            self.close()
            if isinstance(error, ConnectionRefusedError):
                return "refused"
            return "stale" if time.monotonic() - self.used_at >= IDLE_SECONDS else "broken"
        self.uses, self.used_at = self.uses + 1, began
        if answer.headers.get("connection") == "close":
            self.close()
        return answer.first_line.split()[1]

    async def deliver(self, webhook: Webhook) -> None:
        while True:
            began = time.monotonic()
            outcome = await self.post(webhook.body.encode())
            append("requests", [json.dumps({"id": webhook.id, "outcome": outcome,
                                            "began": began, "ended": time.monotonic()})])
            self.outcomes[outcome] += 1
            if outcome == "200":
                return
            await asyncio.sleep(RETRY_SECONDS)


class Sender(threading.Thread):
    """Sends `count` webhooks, but begins no more of them than `allowed`, which its owner raises."""

    def __init__(self, port: int, secret: str, count: int, seed: int) -> None:
        super().__init__(daemon=True)
        self.port, self.secret, self.count, self.seed = port, secret, count, seed
        self.allowed = self.begun = self.accepted = 0
        self.outcomes: Counter[str] = Counter()

    async def wait_for_turn(self) -> None:
        while self.begun >= self.allowed:
            await asyncio.sleep(0.02)
        self.begun += 1

    async def run_lane(self, lane: int) -> None:
        """Every tenth webhook is sent twice: at once on another connection, or some time later."""
        chance = random.Random(f"{self.seed} lane {lane}")
        client, other = (Client(self.port, self.secret, self.outcomes) for _ in range(2))
        late: list[Webhook] = []
        share = range(self.count * lane // LANES, self.count * (lane + 1) // LANES)
        for number in share:
            await self.wait_for_turn()
            webhook = new_webhook(lane, number, chance)
            append("webhooks", [json.dumps(webhook._asdict())])
            if number % 20 == 0:
                await asyncio.gather(client.deliver(webhook), other.deliver(webhook))
            else:
                await client.deliver(webhook)
            self.accepted += 1
            if number % 20 == 10:
                late.append(webhook)
            while late and (chance.random() < 0.05 or number == share[-1]):
                await client.deliver(late.pop())
        client.close()
        other.close()

    async def run_lanes(self) -> None:
        await asyncio.gather(*map(self.run_lane, range(LANES)))

    def run(self) -> None:
        asyncio.run(self.run_lanes())
