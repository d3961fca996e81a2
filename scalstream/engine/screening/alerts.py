"""From a watch's picks to its alerts. The coordinator and the screeners make the very same ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scalstream.engine.screening.digest import Pick
from scalstream.engine.state.context import moment
from scalstream.estimation.cells import was_high
from scalstream.messages import Alert
from scalstream.sampling.keys import Secret


class AlertHeader(NamedTuple):
    """What an alert says of its watch."""

    number: int
    name: str
    revision: int
    provisional: bool


def alerts_for(
    picks: Sequence[Pick], header: AlertHeader, secret: Secret, now: float
) -> list[Alert]:
    chances, time = expit(np.array([pick.score for pick in picks])).tolist(), moment(now)
    places = {(pick.arrival.source, pick.arrival.partition) for pick in picks}
    names = {place: secret.names(header.number, *place) for place in places}
    return [
        Alert(
            id=names[arrival.source, arrival.partition](arrival.offset),
            time=time,
            watch=header.name,
            watch_revision=header.revision,
            document_id=arrival.document.id,
            group_id=f"{fingerprint:016x}",
            campaign_id=f"{campaign or fingerprint:016x}",
            score=chance,
            probability=probability,
            priority="high" if was_high(cell) else "low",
            provisional=header.provisional,
            trigger="score",
            text=arrival.document.text,
            fields=arrival.document.fields or {},
        )
        for (arrival, _, fingerprint, _, cell, _, probability, campaign, _, _), chance in zip(
            picks, chances, strict=True
        )
    ]
