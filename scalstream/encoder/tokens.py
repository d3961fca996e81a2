"""Text to token ids."""

from pathlib import Path
from typing import Any

import tokenizers

MOST_TOKENS = 128
"""The rest of a text is not read. Both pinned models were trained at this length."""
_MOST_CHARACTERS = 32 * MOST_TOKENS
"""Spares the tokenizer the whole of a huge text."""


class ModelTokenizer:
    """Cuts the start of a text into a model's own tokens, without padding."""

    def __init__(self, path: Path) -> None:
        tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
        # tokenizers 1.0 has a new interface, and many libraries still hold it below that.
        if hasattr(tokenizer, "compile"):
            tokenizer.padding = tokenizer.truncation = None
            tokenizer = tokenizer.compile()
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
        self._tokenizer = tokenizer
        self.highest_id: int = tokenizer.get_vocab_size() - 1

    def __call__(self, text: str) -> list[int]:
        text = text[:_MOST_CHARACTERS].encode(errors="replace").decode()  # lone surrogates
        ids: list[int] = self._tokenizer.encode(text).ids
        if len(ids) > MOST_TOKENS:
            del ids[MOST_TOKENS - 1 : -1]  # the last marks the end
        return ids
