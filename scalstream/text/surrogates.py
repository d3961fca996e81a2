"""Text cut in the middle of an emoji has half a surrogate pair, which UTF-8 cannot hold."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def whole_characters(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
