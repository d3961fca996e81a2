"""From a watch's picks to its alerts. The coordinator and the screeners make the very same ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scalstream.engine.context import moment
from scalstream.engine.screening import Pick
from scalstream.messages import Alert
from scalstream.sampling.keys import Secret


class Byline(NamedTuple):
    """What an alert says of its watch."""

    number: int
    name: str
    revision: int
    provisional: bool


def alerts_for(picks: Sequence[Pick], byline: Byline, secret: Secret, now: float) -> list[Alert]:
    chances, time = expit(np.array([pick.score for pick in picks])).tolist(), moment(now)
    places = {(pick.arrival.source, pick.arrival.partition) for pick in picks}
    names = {place: secret.names(byline.number, *place) for place in places}
    return [
        Alert(
            id=names[arrival.source, arrival.partition](arrival.offset),
            time=time,
            watch=byline.name,
            watch_revision=byline.revision,
            document_id=arrival.id,
            group_id=f"{fingerprint:016x}",
            score=chance,
            provisional=byline.provisional,
            trigger="score",
            text=arrival.text,
            fields=dict(arrival.fields or {}),
        )
        for (arrival, _, fingerprint, _, _, _), chance in zip(picks, chances, strict=True)
    ]
