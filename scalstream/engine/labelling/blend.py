"""The order in which people see requests: shuffled, with a richness that stays level.

People judge more strictly after a run of relevant documents. In S-CAL's own order they would hold
the top of the ranking to another standard than the tail, which biases recall.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scalstream.engine.labelling.cases import Ticket

_RECENT = 15
_USUAL = 1000
_PAST_WEIGHT = 0.25
_TOLERANCE = 0.05
_CANDIDATES = 4
_AWAITED_SHARE = 0.4
_SHUFFLED_SECONDS = 86400


@dataclass(slots=True)
class Richness:
    """Running means of what has been served."""

    recent: float = 0.0
    usual: float = 0.0
    served: int = 0

    def add(self, richness: float) -> None:
        self.served += 1
        self.recent += (richness - self.recent) / min(self.served, _RECENT)
        self.usual += (richness - self.usual) / min(self.served, _USUAL)


def blended(
    tickets: Sequence[Ticket], richness: Richness, random: np.random.Generator
) -> Iterator[Ticket]:
    """Serve each ticket once, adding it to `richness`.

    Old requests tend to come first. Those that a round waits for get a fair share of the turns,
    however long the queue.
    """
    delays = (random.random(len(tickets)) * _SHUFFLED_SECONDS).tolist()
    order = sorted(range(len(tickets)), key=lambda at: -tickets[at].request.made - delays[at])
    routine = [tickets[at] for at in order if tickets[at].request.purpose == "stream"]
    awaited = [tickets[at] for at in order if tickets[at].request.purpose != "stream"]
    waiting = sum(ticket.request.richness for ticket in tickets)
    while routine or awaited:
        share = max(len(awaited) / (len(awaited) + len(routine)), _AWAITED_SHARE)
        # The level allows for what is still to come, or the rich requests would pile up at the end.
        past = _PAST_WEIGHT * min(richness.served, _USUAL)
        level = (richness.usual * past + waiting) / (past + len(routine) + len(awaited))
        excess = richness.recent - level
        candidates = []
        for depth, key in enumerate(random.random(_CANDIDATES if abs(excess) > _TOLERANCE else 1)):
            lane = awaited if awaited and key < share else routine
            candidates.append((lane, max(len(lane) - 1 - depth, 0)))
        lane, place = min(candidates, key=lambda c: excess * c[0][c[1]].request.richness)
        ticket = lane.pop(place)
        richness.add(ticket.request.richness)
        waiting -= ticket.request.richness
        yield ticket
