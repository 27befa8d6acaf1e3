"""Private keys, in whatever layout: quoted, escaped, indented, concatenated, joined or wrapped.

The layouts are too many to list. So a key is taken to be the runs of base64 next to a marker, with whatever
short text stands between them. A marker with no such runs beside it is only a mention.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from bookwheel.ingest.secrets.values import Secret, Span, is_like_base64, is_random

_SHORTEST_KEY = 40  # characters
_LONGEST_GAP = 60  # characters between two lines of a key, not counting white space
_LONGEST_ARMOUR = 400  # characters of header lines, such as "DEK-Info: ..."

# No dashes are needed, because word processors change them. Private-Lines and Private-MAC are PuTTY's.
_LABEL = r"(?:[\s+>]|%20){0,8}+(?:[A-Z\d]{2,10}(?:[\s+>]|%20){1,8}+){0,3}?"
_PRIVATE = rf"{_LABEL}(?:PRIVATE|SECRET)(?:[\s+>]|%20){{0,8}}+KEY(?:\sBLOCK)?[ ]?[-–—]*+"
_MARKER = re.compile(
    rf"(?P<opens>BEGIN{_PRIVATE}|BEGIN OpenVPN Static key V1-*|Private-Lines: ?\d+)"
    rf"|(?P<closes>END{_PRIVATE}|END OpenVPN Static key|Private-MAC:)"
    r"|(?:BEGIN|END) [A-Z ]{0,20}(?:CERTIFICATE|PUBLIC|SIGNATURE|MESSAGE)|(?:ssh-\w{3,7}|nistp\d{3}) AAAA"
)
_ARMOUR = re.compile(r"Proc-Type:|Version:|Comment:")
_RUN = re.compile(r"[A-Za-z0-9+/]{16,}+=*")
_PROSE = re.compile(r"\b[a-z]{2,20} [a-z]{2,20}\b|BEGIN |END ")
# What is too short for a run, and is not an ordinary word or number. In a log, it follows the time.
_LAST_LINE = re.compile(
    r"(?:\\++[rn]|[\s\"'>+]){1,80}+(?:.{0,20}\d:\d\d.{0,60} )?"
    r"(?!(?:[A-Z]?[a-z]+|[A-Z]+|\d+)\b(?![=+/]))[A-Za-z0-9+/]{2,39}+=*"
)
# How a key without markers starts. The last line is the marker of a file that was encoded again in base64.
_KEY_START = re.compile(
    r"MII[\w+/]{3}IBA(?:DANBgkqhkiG9w0BAQEFAAS|AK[BC])|b3BlbnNzaC1rZXktdjE"  # RSA, OpenSSH
    r"|M(?:H[cQ]CAQEEI|IGkAgEBBD|IHcAgEBBE|I[GH].AgEAMB[AM]GByqGSM49|C4CAQAwBQYDK2V)"  # elliptic curves
    r"|LS0tLS1CRUdJTi\w{0,20}(?:UFJJVk|BSSVZB|QUklWQ)|UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW"
)
# The private numbers of a JSON Web Key, of .NET's XML and of OpenSSL's text, by a sign of each format.
_NUMBERS = {
    "kty": re.compile(
        r"""\b(?:d?[pq]|d|qi|k)\\?["']?\s{0,4}[:=]\s{0,40}\\?["']?(?![a-z_]{22})([\w-]{22,})"""
    ),
    "<Modulus>": re.compile(r"<(?:D?[PQ]|D|InverseQ)>([A-Za-z0-9+/=]{40,})"),
    ":": re.compile(r"(?:priv[\w-]{0,12}|prime\d|exponent\d|coefficient):\s*+((?:[\da-f]{2}:\s*+){9,}+\w*)"),
}


def find_private_keys(text: str) -> Iterator[Secret]:
    spans = [*_marked_keys(text), *_unmarked_keys(text)]
    for sign, pattern in _NUMBERS.items():
        if sign in text:
            spans += (found.span(1) for found in pattern.finditer(text))
    return (Secret(start, end, "private key") for start, end in spans)


def _marked_keys(text: str) -> Iterator[Span]:
    for before, after in pairwise([None, *_MARKER.finditer(text), None]):
        is_opened, is_closed = bool(before and before["opens"]), bool(after and after["closes"])
        start, end = before.end() if before else 0, after.start() if after else len(text)
        if is_opened and is_closed and _is_key(between := text[start:end]):
            yield end - len(between.lstrip()), start + len(between.rstrip("-").rstrip())
        elif is_opened or is_closed:
            for first, last in _bodies(text, start, end):
                if (is_opened and _follows_marker(text, start, first)) or (
                    is_closed and _is_gap(text, last, end)
                ):
                    yield first, last


def _unmarked_keys(text: str) -> Iterator[Span]:
    if _KEY_START.search(text):
        for first, last in _bodies(text, 0, len(text)):
            if key := _KEY_START.search(text, first, last):
                yield key.start(), last


def _is_key(text: str) -> bool:
    """Much of it is random, whatever else is on its lines, or it is base64 in lines too short for runs."""
    packed = "".join(text.split())
    in_runs = sum(len(run) for run in _RUN.findall(text) if is_random(run))
    is_wrapped = is_like_base64(packed) and not _PROSE.search(text)
    return len(packed.strip("-")) >= _SHORTEST_KEY and (in_runs > len(packed) / 5 or is_wrapped)


def _follows_marker(text: str, marker_end: int, start: int) -> bool:
    has_armour = start - marker_end <= _LONGEST_ARMOUR and bool(_ARMOUR.search(text, marker_end, start))
    return has_armour or _is_gap(text, marker_end, start)


def _bodies(text: str, start: int, end: int) -> Iterator[Span]:
    """Stretches of base64 that are long enough to be a key."""
    for first, last in _stretches(text, start, end):
        if last - first >= _SHORTEST_KEY and is_like_base64(text[first:last]):
            last_line = _LAST_LINE.match(text, last, end)
            yield first, last_line.end() if last_line else last


def _stretches(text: str, start: int, end: int) -> Iterator[Span]:
    first = last = start
    for run in _RUN.finditer(text, start, end):
        if len(run[0]) < _SHORTEST_KEY and not is_like_base64(run[0]):
            continue  # a long name, or a path
        if first == last or not _is_gap(text, last, run.start()):
            yield first, last
            first = run.start()
        last = run.end()
    yield first, last


def _is_gap(text: str, start: int, end: int) -> bool:
    """Whether it may stand between two lines of one key."""
    if end - start > _LONGEST_ARMOUR:
        return False
    gap = text[start:end]
    return len("".join(gap.split())) <= _LONGEST_GAP and not _PROSE.search(gap)
