"""An endless stream of real text: `cve17` again and again, with a new word in every document."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic_core import to_json

from scalstream.config.engine import Watch
from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics

LABEL_SHARE = 0.005
AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


@cache
def corpus() -> list[LabelledDocument]:
    return list(read_corpus(Path(os.environ["SCALSTREAM_CORPORA"], "cve17.jsonl.xz")))


def watches(count: int = 1) -> list[Watch]:
    """The corpus's topics, from the one of median prevalence outwards."""
    topics = read_topics(Path(os.environ["SCALSTREAM_CORPORA"], "cve17.topics.json"))
    relevant = Counter(topic for document in corpus() for topic in document.topics)
    topics.sort(key=lambda watch: relevant[watch.name])
    places = sorted(range(len(topics)), key=lambda place: abs(place - len(topics) // 2))
    return [topics[place] for place in places[:count]]


def text(number: int, length: int = 1) -> str:
    """`length` joins so many of the corpus's texts. No two numbers give the same text."""
    texts = corpus()
    parts = [texts[(number + 7919 * part) % len(texts)].text for part in range(length)]
    return " ".join([*parts, f"z{number:x}".translate(AS_LETTERS)])


def topics(number: int | str) -> frozenset[str]:
    """A document's id is its number."""
    return corpus()[int(number) % len(corpus())].topics


def records(numbers: range, length: int = 1) -> list[bytes]:
    return [to_json({"id": str(number), "text": text(number, length)}) for number in numbers]


def chunks(numbers: range, size: int) -> Iterator[range]:
    return (numbers[at : at + size] for at in range(0, len(numbers), size))


def write_labelled(path: Path, documents: int) -> None:
    with path.open("wb") as file:
        for number in range(documents):
            labelled = {"id": str(number), "text": text(number), "topics": sorted(topics(number))}
            file.write(to_json(labelled) + b"\n")


def answer(request: dict[str, str]) -> bytes:
    """A faultless reviewer's label."""
    relevant = request["watch"] in topics(request["document_id"])
    verdict = "relevant" if relevant else "not_relevant"
    return to_json({"request_id": request["id"], "verdict": verdict})


def config_file(
    folder: Path,
    transport: str,
    window: int,
    reservoir: int,
    watched: int = 1,
    share: float = LABEL_SHARE,
) -> Path:
    """Everything else is the default, but for second opinions, which would add labels."""
    sections = [
        f"state = 'state.db'\nwindow = {window}\nreservoir_size = {reservoir}",
        f"[budget]\nlabel_share = {share}\nsecond_opinions = false",
        "[review]\noutstanding = 100_000",
        "[audit]\non_drift = false",
        "[http]\nport = 0",
        transport,
    ]
    for watch in watches(watched):
        name, query = to_json(watch.name).decode(), to_json(watch.query).decode()
        sections.append(f"[[watches]]\nname = {name}\nquery = {query}")
    path = folder / "scalstream.toml"
    path.write_text("\n".join(sections) + "\n")
    return path
