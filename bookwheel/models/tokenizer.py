"""A model's tokenizer, on either interface of the tokenizers package.

Version 1 is over ten times as fast, but transformers, and so the `torch` extra, needs an older one.
"""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

import tokenizers


class Tokenizer:
    """Special tokens such as [SEP] in users' text are encoded as plain text."""

    def __init__(self, file: Path, max_tokens: int) -> None:
        self._file, self._max_tokens = str(file), max_tokens

    def count(self, text: str) -> int:
        """The tokens in a text of any length, without those that the model adds."""
        return len(self._encode_whole(text, add_special_tokens=False))

    def count_added(self) -> int:
        """The tokens that the model puts around a text."""
        return len(self._encode_whole(""))

    def encode(self, text: str, pair: str | None = None) -> tuple[list[int], list[int]]:
        """Token ids and segment ids, cut to the model's length."""
        encoding = self._encode_cut(text if pair is None else (text, pair))
        return encoding.ids, encoding.type_ids

    @cached_property
    def _encode_whole(self) -> Any:
        if not hasattr(tokenizers.Tokenizer, "compile"):
            return self._load_old().encode
        compiled = tokenizers.Tokenizer.from_file(self._file).compile()
        return partial(compiled.encode, encode_special_tokens=True, padding=None, truncation=None)

    @cached_property
    def _encode_cut(self) -> Any:
        if hasattr(tokenizers.Tokenizer, "compile"):
            return partial(self._encode_whole, truncation=tokenizers.Truncation(self._max_tokens))
        tokenizer = self._load_old()
        tokenizer.enable_truncation(self._max_tokens)
        return lambda text: tokenizer.encode_batch_fast([text])[0]

    def _load_old(self) -> Any:
        tokenizer = tokenizers.Tokenizer.from_file(self._file)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        return tokenizer
