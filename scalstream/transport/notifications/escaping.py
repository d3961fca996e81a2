"""Makes users' text safe to show in mail and chat."""

import re
import unicodedata

_JOINERS = "\u200c\u200d"  # Persian and emoji need them
_DOT_IN_HOST = re.compile(r"(?<=[\w-])\.(?=[^\W\d_]{2})|(?<=[a-zA-Z0-9])[。．｡](?=[a-zA-Z]{2})")
_IP_ADDRESS = re.compile(r"\d+(\.\d+){3}")
_COLON_IN_WORD = re.compile(r"(?<!\d):(?=\S)|:(?=\S)(?!\d\d\b)")  # but not in a time of day
_NETWORK_PATH = re.compile(r"(?<=\\)(?=\\)")  # Outlook links to \\host\share
# An underscore inside a word is markup nowhere, and names are full of them.
_MARKUP = re.compile(r"[<>&@#*~`\[\]{}\\|]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")
_TO_FULL_WIDTH = ord("！") - ord("!")


def for_mail(text: str) -> str:
    """One line, without hidden characters, in which no program finds a link.

    >>> for_mail("See\\nhttps://shop.example/a at 10:30, for 1.50")
    'See https[:]//shop[.]example/a at 10:30, for 1.50'
    """
    shown = (
        each
        for each in " ".join(text.split())
        if each in _JOINERS or unicodedata.category(each) not in ("Cc", "Cf", "Cs")
    )
    line = _IP_ADDRESS.sub(lambda found: found[0].replace(".", "[.]"), "".join(shown))
    return _NETWORK_PATH.sub(" ", _COLON_IN_WORD.sub("[:]", _DOT_IN_HOST.sub("[.]", line)))


def for_chat(text: str) -> str:
    """The same, with a full-width twin for each character that Slack or Teams reads as markup.

    Escaping would not do: Slack has no escape for emphasis, and Teams none for its functions.

    >>> for_chat("<!channel> *new* stolen_cards")
    '＜!channel＞ ＊new＊ stolen_cards'
    """
    line = for_mail(_MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), text))
    # Our own brackets must not become the label of a link.
    return line.replace("](", "] (")
