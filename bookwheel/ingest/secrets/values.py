"""A secret's place in a text, and telling a real value from a word or a placeholder."""

import re
from typing import NamedTuple

Span = tuple[int, int]

_SAMPLE = 4096  # characters that are enough to tell
_WORD = re.compile(r"[a-z]{3,}")
_CAPITAL, _SMALL = re.compile(r"[A-Z]"), re.compile(r"[a-z]")
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f-]+", re.IGNORECASE)
_CAMEL_CASE = re.compile(r"[A-Za-z]{0,4}\d*+(?:[A-Z][a-z]{2,}+\d*+){2,}")
_PLACEHOLDER = re.compile(
    r"""
      [\W_x]* | true | false | yes | no | on | off | none | null | nil | n/a | required | optional
    | \$?(?:my|the|db|test|api|access|app|user)?[_ -]?(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)
    | \$?\{.*\} | \$\(.*\) | <.*> | %\(?\w*\)?[%s] | (?-i:\$[A-Z_][A-Z_\d]*|\$\d)  # variables
    | [a-z_.]+[(\[](?:.*[)\]]|["']\w*)? | \d{1,3}  # a call, or a small number
    | (?:.*[\W_])?(?:your|change[_ -]?(?:me|this|it)|replace[_ -]?me|todo|placeholder|redacted)(?:[\W_].*)?
    | masked | str(?:ing)? | your[a-z]+ | .*(?:example(?:key)?|[_ -]here|\.\.\.|…) | .*(?:x{6}|\*{4}).*
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_PLACEHOLDER = 120


class Secret(NamedTuple):
    start: int
    end: int
    kind: str  # as the report names it

    def moved(self, by: int) -> "Secret":
        return Secret(self.start + by, self.end + by, self.kind)


def is_placeholder(value: str) -> bool:
    """Such as `<your key>`, `${TOKEN}` or `changeme`. Square brackets alone do not make one."""
    forms = value, value.strip("[]")
    return len(value) <= _LONGEST_PLACEHOLDER and any(map(_PLACEHOLDER.fullmatch, forms))


def is_like_base64(value: str) -> bool:
    """Both cases are common in it, and runs of small letters are rare: about 15%, where names have 70%."""
    sample = value[:_SAMPLE]
    rarer_case = min(len(_CAPITAL.findall(sample)), len(_SMALL.findall(sample)))
    in_words = sum(map(len, _WORD.findall(sample)))
    return rarer_case > len(sample) / 12 and in_words < len(sample) * 0.45


def is_random(value: str) -> bool:
    """Whether a program is likely to have made it up, in any of the usual alphabets."""
    sample = value[:_SAMPLE]
    if len(sample) < 16 or " " in sample:
        return False
    numbers_within = len(re.findall(r"[a-zA-Z]\d+(?=[a-zA-Z])", sample))
    is_name = bool(_CAMEL_CASE.fullmatch(sample))
    return bool(_HEX.fullmatch(sample)) or numbers_within >= 3 or (is_like_base64(sample) and not is_name)
