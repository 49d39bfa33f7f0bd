"""The literal displays of a manual page.

A display's name is its nearest heading, a slash, and its number under that heading. A session is a
display that begins with the prompt `$ `."""

import collections
import re
import sys

ESCAPES = {r"\e": "\\", r"\&": "", r"\-": "-", r"\(aq": "'", r"\(dq": '"'}

Display = collections.namedtuple("Display", "heading name kind text")


def unescape(text):
    def replace(escape):
        if escape[0] not in ESCAPES:
            sys.exit(f"unknown escape {escape[0]} in:\n{text}")
        return ESCAPES[escape[0]]

    return re.sub(r"\\(\(..|.)", replace, text, flags=re.S)


def read_displays(page):
    """Each display in the text of a page, as a reader sees it."""
    heading, counts = "", collections.Counter()
    parts = r"^\.S[hs] ([^\n]*)|^\.Bd -literal[^\n]*\n(.*?)^\.Ed|^\.Dl ([^\n]*\n)"
    for new_heading, block, line in re.findall(parts, page, re.M | re.S):
        if new_heading:
            heading = new_heading
            continue
        counts[heading] += 1
        kind = "session" if block.startswith("$ ") else "text"
        yield Display(heading, f"{heading}/{counts[heading]}", kind, unescape(block or line))
