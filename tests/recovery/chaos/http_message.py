"""As much of HTTP/1.1 as the sender of webhooks and the application need."""

import asyncio
from typing import NamedTuple

BROKEN = (OSError, asyncio.IncompleteReadError)


class Message(NamedTuple):
    first_line: str
    headers: dict[str, str]  # by names in lower case
    body: bytes


async def read_message(reader: asyncio.StreamReader) -> Message:
    """A request or an answer. It raises one of BROKEN if the connection ends first."""
    first_line, *lines = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode().split("\r\n")
    fields = (line.partition(":") for line in lines)
    headers = {name.lower(): value.strip() for name, _, value in fields}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Message(first_line, headers, body)


def format_message(first_line: str, headers: dict[str, str], body: bytes = b"") -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()),
             f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body
