import numpy as np

from scalstream.offline.context_study.design import BATCH_SIZE, KNOWN, Design, Entry, Topic, assign

# The paper's Table 2.
RICHNESS = {"cal": 0.518, "sal": 0.053, "spl": 0.051}


def plain_design(reviewers, topics=3, seed=0, name="topic"):
    """Made-up batches that are as rich as the paper's, with three for each reviewer."""
    random = np.random.default_rng(seed)

    def topic(number):
        known = random.choice(BATCH_SIZE, KNOWN, replace=False).tolist()
        batches = {
            context: [
                Entry(
                    id=str(place),
                    text=f"{seed} {number} {place}",
                    known=place in known,
                    relevant=place in known[::2] if place in known else random.random() < richness,
                )
                for place in range(BATCH_SIZE)
            ]
            for context, richness in RICHNESS.items()
        }
        return Topic(name=f"{name} {number}", query=f"query {number}", guidance="", batches=batches)

    return Design(topics=map(topic, range(topics)), sittings=assign(reviewers, 3, topics, random))
