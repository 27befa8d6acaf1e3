"""Private keys, in whatever layout: quoted, escaped, indented, concatenated, joined or wrapped.

The layouts are too many to list. So a key is taken to be the runs of base64 next to a marker, with whatever
short text stands between them. A marker with no such runs beside it is only a mention.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from bookwheel.ingest.secrets.values import Secret, is_like_base64

Span = tuple[int, int]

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
# What is too short for a run, and is not an ordinary word or number.
_LAST_LINE = re.compile(
    r"(?:\\++[rn]|[\s\"'>+]){1,80}+(?!(?:[A-Z]?[a-z]+|[A-Z]+|\d+)\b(?![=+/]))[A-Za-z0-9+/]{2,24}+=*"
)

# How keys start in base64, for those that have lost their markers.
_BARE_KEY = re.compile(
    r"M(?:II[\w+/]{3}IBA(?:DANBgkqhkiG9w0BAQEFAAS|AK[BC])"  # RSA, as PKCS #8 or PKCS #1
    r"|HcCAQEEI|HQCAQEEI|IGkAgEBBD|IHcAgEBBE|I[GH].AgEAMB[AM]GByqGSM49"  # elliptic curves
    r"|C4CAQAwBQYDK2V)"  # Ed25519 and X25519
)
_BARE_OPENSSH_KEY = re.compile("b3BlbnNzaC1rZXktdjE")
# "PRIVATE KEY" in base64, at each of its three alignments, for a whole file that was encoded again.
_ENCODED_MARKERS = ("UFJJVkFURSBLRV", "BSSVZBVEUgS0VZ", "QUklWQVRFIEtFW")
_ENCODED_FILE = re.compile(
    r"[A-Za-z0-9+/]{40,}+(?:[\s>]++[A-Za-z0-9+/]{40,}+)*+"
    r"(?:\s++[A-Za-z0-9+/]*+(?==)|\n *+[A-Za-z0-9+/]++$)?=*",
    re.MULTILINE,
)
_JWK_PART = re.compile(
    r"""\b(?:d|p|q|dp|dq|qi|k)\\?["']?\s{0,4}[:=]\s{0,40}\\?["']?(?![a-z_]{22})([\w-]{22,})"""
)
_XML_PART = re.compile(r"<(?:D|P|Q|DP|DQ|InverseQ)>([A-Za-z0-9+/=]{40,})")


def find_private_keys(text: str) -> Iterator[Secret]:
    spans = [*_marked_keys(text), *_bare_keys(text), *_encoded_keys(text), *_key_parts(text)]
    return (Secret(start, end, "private key") for start, end in spans)


def _marked_keys(text: str) -> Iterator[Span]:
    if not any(word in text for word in ("PRIVATE", "SECRET", "Private-", "Static key")):
        return
    for before, after in pairwise([None, *_MARKER.finditer(text), None]):
        is_opened, is_closed = bool(before and before["opens"]), bool(after and after["closes"])
        start, end = before.end() if before else 0, after.start() if after else len(text)
        if is_opened and is_closed:
            yield from _between_markers(text, start, end)
        elif is_opened or is_closed:
            for first, last in _bodies(text, start, end):
                if _follows_marker(text, start, first) if is_opened else _is_gap(text, last, end):
                    yield first, last


def _between_markers(text: str, start: int, end: int) -> list[Span]:
    between = text[start:end]
    packed = "".join(between.split()).strip("-")
    is_hex = bool(re.fullmatch(r"[\da-f]+", packed))  # OpenVPN's
    if len(packed) >= _SHORTEST_KEY and (is_hex or (is_like_base64(packed) and not _is_prose(between))):
        return [(end - len(between.lstrip()), start + len(between.rstrip("-").rstrip()))]
    return list(_bodies(text, start, end))


def _is_prose(text: str) -> bool:
    """A few pairs of words may be chance, or a page's footer."""
    return len(_PROSE.findall(text)) > 3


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


def _bare_keys(text: str) -> Iterator[Span]:
    starts = sorted(found.start() for each in (_BARE_KEY, _BARE_OPENSSH_KEY) for found in each.finditer(text))
    for start, end in pairwise([*starts, len(text)]):
        yield from (body for body in _bodies(text, start, end) if body[0] == start)


def _encoded_keys(text: str) -> Iterator[Span]:
    """As in a kubeconfig or a Kubernetes Secret."""
    if any(marker in text for marker in _ENCODED_MARKERS):
        for found in _ENCODED_FILE.finditer(text):
            if any(marker in found[0] for marker in _ENCODED_MARKERS):
                yield found.span()


def _key_parts(text: str) -> Iterator[Span]:
    """The private numbers of a JSON Web Key, or of .NET's XML."""
    for sign, pattern in (("kty", _JWK_PART), ("<Modulus>", _XML_PART)):
        if sign in text:
            yield from (found.span(1) for found in pattern.finditer(text))
