"""Gives the same key to the same failure."""

import re
from dataclasses import dataclass
from hashlib import sha256


@dataclass(frozen=True)
class Fingerprint:
    key: str
    headline: str


def fingerprint(command: str, output: str) -> Fingerprint:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"(?i)error|fatal|fail|not found", line)]
    line = (telling or lines or [command])[-1]
    text = re.sub(r"(?<!\w)/\S*/|0x\w+|:\d+", "", line)
    return Fingerprint(sha256(text.encode(errors="replace")).hexdigest()[:32], line[:200])
