"""A small synthetic stream in which about one document in twelve is about cards, or malware."""

import json
import random

from scalstream.offline.simulation.corpus import LabelledDocument

QUERIES = {"cards": "stolen card dumps for sale", "malware": "ransomware payload builder"}
WORDS = {
    "cards": ["stolen", "card", "dumps", "cvv", "fullz", "sale", "skimmer"],
    "malware": ["ransomware", "payload", "builder", "crypter", "loader", "botnet"],
}


def documents(count, seed=0):
    rng = random.Random(seed)
    made = []
    for number in range(count):
        topics = frozenset(topic for topic in WORDS if rng.random() < 1 / 12)
        words = [f"word{rng.randrange(400)}" for _ in range(12)]
        words += [word for topic in sorted(topics) for word in rng.sample(WORDS[topic], 3)]
        made.append(LabelledDocument(f"d{number}", " ".join(words), None, topics))
    return made


def lines(made):
    return "".join(json.dumps({"id": each.id, "text": each.text}) + "\n" for each in made)
