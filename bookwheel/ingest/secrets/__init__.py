"""Masking the secrets in a document, before any of it is embedded or stored.

A mask is as long as its secret and keeps its line ends, so offsets and line numbers hold. It is one word
followed by spaces, so a long key costs next to no tokens.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from bookwheel.filters import items_of
from bookwheel.ingest.secrets.credentials import find_credentials
from bookwheel.ingest.secrets.private_keys import find_private_keys
from bookwheel.ingest.secrets.tokens import find_tokens
from bookwheel.ingest.secrets.values import Secret
from bookwheel.readers.marks import COMMENT, HIDDEN, STRUCK_OUT, TYPED_IN
from bookwheel.readers.reading import Reading
from bookwheel.records import Block, Value

_MASK = "[masked]"
_LINE = re.compile(r"[^\r\n]+")
_MARK_OPENING = re.compile("|".join(map(re.escape, (COMMENT, HIDDEN, STRUCK_OUT, TYPED_IN))))
_LONG_WORD = re.compile(r"[\w+/-]{12,}")


def mask_secrets(name: str, reading: Reading) -> Reading:
    """The reading without its secrets, and with a warning that names their kinds."""
    masker = _Masker(name, reading)
    masked = Reading(
        masker.text,
        masker.blocks(),
        masker.copy_of(reading.title),
        {key: masker.attribute(key, value) for key, value in reading.attributes.items()},
        [masker.copy_of(warning) for warning in reading.warnings],  # a parser's message may quote the file
        [masker.copy_of(part) for part in reading.unread],
    )
    if masker.kinds:
        masked.warnings.append(f"Secrets in it were masked: {', '.join(sorted(masker.kinds))}.")
    return masked


class _Masker:
    def __init__(self, name: str, reading: Reading) -> None:
        self._reading = reading
        secrets = _find(name, reading.text) + list(_find_in_nested_files(reading))
        self._hidden = "\n".join(reading.text[secret.start : secret.end] for secret in secrets)
        self.text = _masked(reading.text, secrets)
        self.kinds = {secret.kind for secret in secrets}

    def blocks(self) -> list[Block]:
        """Without those that are now blank."""
        if not self._hidden:
            return self._reading.blocks
        kept = (block for block in self._reading.blocks if self.text[block.start : block.end].strip())
        return [replace(block, label=self._label(block)) if block.label else block for block in kept]

    def attribute(self, key: str, value: Value) -> Value:
        masked = [self.copy_of(v, lead=f"{key} = ") if isinstance(v, str) else v for v in items_of(value)]
        return masked if isinstance(value, list) else masked[0]

    def copy_of(self, words: str, lead: str = "") -> str:
        """Mask words that stand beside the text, and may repeat a part of it. `lead` names their field."""
        if not words:
            return words
        secrets = [secret.moved(-len(lead)) for secret in _find("", lead + words)]
        secrets = [secret for secret in secrets if secret.start >= 0]
        self.kinds |= {secret.kind for secret in secrets}
        repeated = (word for word in _LONG_WORD.finditer(words) if word[0] in self._hidden)
        secrets += [Secret(*word.span(), "") for word in repeated]
        if self._hidden and (start := self._reading.text.find(words)) >= 0:
            words = self.text[start : start + len(words)]
        return _masked(words, secrets)

    def _label(self, block: Block) -> str:
        before, after = self._reading.text[block.start : block.end], self.text[block.start : block.end]
        if before == after:
            return block.label
        start = before.find(block.label)
        label = after[start : start + len(block.label)] if start >= 0 else after.lstrip("# ")
        return " ".join(label.split()) if block.kind == "heading" else label


def _find(name: str, text: str) -> list[Secret]:
    """A reader's mark must not part a name from its value, as in `password: [hidden: …]`."""
    text = _MARK_OPENING.sub(lambda opening: " " * len(opening[0]), text)
    return [*find_private_keys(text), *find_tokens(text), *find_credentials(name, text)]


def _find_in_nested_files(reading: Reading) -> Iterator[Secret]:
    """A file of credentials is known by its own name and shape, and not by its mail's or archive's."""
    for name, start, end in reading.files:
        yield from (found.moved(start) for found in find_credentials(name, reading.text[start:end]))


def _masked(text: str, secrets: list[Secret]) -> str:
    pieces, done = [], 0
    for secret in sorted(secrets, key=lambda secret: (secret.start, -secret.end)):
        if secret.start >= done:
            pieces += [text[done : secret.start], _mask(text[secret.start : secret.end])]
        else:  # it overlaps the one before
            pieces.append(_blank(text[done : secret.end]))
        done = max(done, secret.end)
    return "".join([*pieces, text[done:]])


def _mask(secret: str) -> str:
    blank = _blank(secret)
    if " " * len(_MASK) in blank:
        return blank.replace(" " * len(_MASK), _MASK, 1)
    return blank.replace(" ", "*", len(_MASK))


def _blank(text: str) -> str:
    return _LINE.sub(lambda line: " " * len(line[0]), text)
