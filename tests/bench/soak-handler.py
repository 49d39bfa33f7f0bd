#!/usr/bin/env python3
"""A stream handler for soak.py. It fails some messages once, and gives the others a result.

For a message whose payload has `sent`, it prints how many milliseconds ago that was.
"""

import os
import re
import sys
import time

DELIVERY = re.compile(rb'"seq":(\d+),"attempt":(\d+)')
SENT = re.compile(rb'"sent":([\d.]+)')

rest = b""
while chunk := os.read(0, 1 << 20):
    *lines, rest = (rest + chunk).split(b"\n")
    verdicts = []
    for line in lines:
        seq, attempt = next(DELIVERY.finditer(line)).groups()
        if b'"flaky"' in line and attempt == b"1":
            verdicts.append(b'{"seq":%s,"outcome":"retry","error":"try again"}\n' % seq)
            continue
        verdicts.append(b'{"seq":%s%s}\n' % (seq, b',"result":1' if seq.endswith(b"0") else b""))
        if sent := SENT.search(line):
            print((time.monotonic() - float(sent[1])) * 1000)
    os.write(3, b"".join(verdicts))
    sys.stdout.flush()
