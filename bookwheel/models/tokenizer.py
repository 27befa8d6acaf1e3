"""A model's tokenizer, on either interface of the tokenizers package.

Version 1 is over ten times as fast, but transformers, and so the `torch` extra, needs an older one.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers


class Tokenizer:
    """Special tokens such as [SEP] in users' text are encoded as plain text."""

    def __init__(self, file: Path, max_tokens: int) -> None:
        self._file, self._max_tokens = str(file), max_tokens
        self._compiled: Any = None
        if hasattr(tokenizers.Tokenizer, "compile"):
            self._compiled = tokenizers.Tokenizer.from_file(self._file).compile()
        else:
            self._untruncated = self._load_old()

    def count(self, text: str) -> int:
        """The tokens in a text of any length, without those that the model adds."""
        return len(self._encode(text, add_special_tokens=False))

    def count_added(self) -> int:
        """The tokens that the model puts around a text."""
        return len(self._encode(""))

    def encode(self, text: str, pair: str | None = None) -> tuple[list[int], list[int]]:
        """Token ids and segment ids, cut to the model's length."""
        texts = text if pair is None else (text, pair)
        encoding = self._encode(texts)
        if len(encoding) > self._max_tokens and self._compiled:
            encoding = self._encode(texts, truncation=tokenizers.Truncation(self._max_tokens))
        elif len(encoding) > self._max_tokens:
            encoding = self._truncating.encode_batch_fast([texts])[0]
        return encoding.ids, encoding.type_ids

    def _encode(self, texts: str | tuple[str, str], **options: Any) -> Any:
        if self._compiled:
            return self._compiled.encode(
                texts, encode_special_tokens=True, padding=None, **{"truncation": None} | options
            )
        return self._untruncated.encode_batch_fast([texts], **options)[0]

    @cached_property
    def _truncating(self) -> Any:
        """A second copy, because the older interface keeps the length as state, which threads would share."""
        tokenizer = self._load_old()
        tokenizer.enable_truncation(self._max_tokens)
        return tokenizer

    def _load_old(self) -> Any:
        tokenizer = tokenizers.Tokenizer.from_file(self._file)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        return tokenizer
