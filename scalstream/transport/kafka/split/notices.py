"""A policy as Kafka records. The large parts have keys of their own, and go only when changed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from scalstream.config.daemon import Documents
from scalstream.engine.screening.alerts import AlertHeader
from scalstream.engine.screening.members import KnownCampaigns
from scalstream.engine.screening.policy import KnownTexts, Priority, WatchPolicy
from scalstream.engine.screening.segments import Breakdown
from scalstream.engine.split.exchange import ScreenerPolicy, ScreenerWatch
from scalstream.engine.watches.quota import ScreenerCap
from scalstream.estimation.calibration import Calibration
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.rows import WIDTH
from scalstream.sampling.inclusion import Inclusion
from scalstream.store.rows import Cursor
from scalstream.text.near_copies import Campaign
from scalstream.transport.kafka.split.envelope import Envelope, UnreadableError, chunks_of, label_of

MANIFEST = "manifest"
_BREAKDOWN = TypeAdapter(Breakdown)


@dataclass(frozen=True)
class Notice:
    """All that a screener needs to know, but for the secret and the way to Kafka."""

    cursor: Cursor
    """How far the documents have been counted."""
    layout: Documents
    policy: ScreenerPolicy
    encoder: tuple[str, str] | None = None
    """The coordinator's setting, and the name of the model that it gave there."""
    has_registry: bool = False
    """Its address and credentials are each screener's own."""

    @property
    def era(self) -> str:
        assert self.cursor.relay
        return self.cursor.relay.era


class NoticeEncoder:
    """Packs notices, and remembers the parts that have not changed."""

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._sealed: dict[str, tuple[object, bytes]] = {}

    def records(self, notice: Notice | None) -> dict[str, bytes]:
        """By key, with the manifest last. None tells screeners to stand down."""
        earlier, self._sealed = self._sealed, {}

        def part(name: str, value: Any, pack: Callable[[Any], bytes]) -> tuple[str, str]:
            known, sealed = earlier.get(name, (None, b""))
            if known is not value:
                sealed = self._envelope.seal(pack(value))
            self._sealed[name] = value, sealed
            return name, label_of(sealed)

        manifest = self._envelope.seal(to_json(notice and _manifest(notice, part)))
        return {
            f"{name}/{place}": chunk
            for name, (_, sealed) in self._sealed.items()
            for place, chunk in enumerate(chunks_of(sealed))
        } | {MANIFEST: manifest}


def _manifest(notice: Notice, part: Callable[..., tuple[str, str]]) -> dict[str, Any]:
    policy = notice.policy
    watches = [
        {
            "header": watch.header,
            "cap": watch.cap,
            "weights": part(f"weights/{own.number}", own.model.weights, _pack_weights),
            "intercept": float(own.model.intercept),
            "known": part(f"known/{own.number}", own.known, _pack_known),
            "edge_scores": own.edge_scores.tolist(),
            "threshold": float(own.threshold),
            "inclusion": own.inclusion,
            "calibration": own.calibration,
            "priority": own.priority,
            "campaigns": part(
                f"known-campaigns/{own.number}", own.campaigns, _pack_known_campaigns
            ),
            "breakdown": part(f"breakdown/{own.number}", own.breakdown, to_json),
            "mean_weight": own.mean_weight,
            "allowed": (own.labels_allowed, own.alerts_allowed),
        }
        for watch in policy.watches
        for own in [watch.policy]
    ]
    ranker = policy.ranker and part("ranker", policy.ranker, Ranker.packed)
    campaigns = part("campaigns", policy.campaigns, to_json)
    large = {
        "campaigns": campaigns,
        "ranker": ranker,
        "watches": watches,
        "cutoffs": list(policy.cutoffs.items()),
    }
    return {
        "encoder": notice.encoder,
        "has_registry": notice.has_registry,
        "cursor": notice.cursor.model_dump(),
        "layout": notice.layout.model_dump(exclude_unset=True),
        "policy": vars(policy) | large,
    }


class NoticeDecoder:
    """Unpacks notices, and remembers the parts that have not changed."""

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._unpacked: dict[str, Any] = {}

    def notice(self, records: Mapping[str, bytes]) -> Notice | None:
        """Raises UnreadableError, also if a part is missing."""
        manifest = from_json(self._envelope.open(records[MANIFEST]))
        if manifest is None:
            return None
        unpacked: dict[str, Any] = {}

        def part(name: str, label: str, unpack: Callable[[bytes], Any]) -> Any:
            if label not in self._unpacked:
                chunks = takewhile(bool, (records.get(f"{name}/{at}", b"") for at in count()))
                if label_of(sealed := b"".join(chunks)) != label:
                    raise UnreadableError("a part of it is missing")
                self._unpacked[label] = unpack(self._envelope.open(sealed))
            return unpacked.setdefault(label, self._unpacked[label])

        given = manifest["policy"]
        large = {
            "ranker": (ranker := given["ranker"]) and part(ranker[0], ranker[1], Ranker.unpacked),
            "watches": tuple(_watch(each, part) for each in given["watches"]),
            "campaigns": part(given["campaigns"][0], given["campaigns"][1], _unpack_campaigns),
            "cutoffs": dict(given["cutoffs"]),
        }
        self._unpacked = unpacked
        return Notice(
            Cursor.model_validate(manifest["cursor"]),
            Documents.model_validate(manifest["layout"]),
            ScreenerPolicy(**given | large),
            manifest["encoder"] and tuple(manifest["encoder"]),
            manifest["has_registry"],
        )


def _watch(given: dict[str, Any], part: Callable[..., Any]) -> ScreenerWatch:
    header = AlertHeader(*given["header"])
    policy = WatchPolicy(
        number=header.number,
        model=OnlineModel(part(*given["weights"], _unpack_weights), given["intercept"]),
        edge_scores=np.array(given["edge_scores"], np.float64),
        threshold=given["threshold"],
        inclusion=Inclusion(**given["inclusion"]),
        calibration=Calibration(*given["calibration"]),
        priority=Priority(*given["priority"]),
        campaigns=part(*given["campaigns"], _unpack_known_campaigns),
        breakdown=part(*given["breakdown"], _BREAKDOWN.validate_json),
        mean_weight=given["mean_weight"],
        labels_allowed=given["allowed"][0],
        alerts_allowed=given["allowed"][1],
        known=part(*given["known"], _unpack_known),
    )
    return ScreenerWatch(policy, header, given["cap"] and ScreenerCap(*given["cap"]))


def _unpack_campaigns(packed: bytes) -> tuple[Campaign, ...]:
    return tuple(map(Campaign._make, from_json(packed)))


def _pack_known_campaigns(known: KnownCampaigns) -> bytes:
    return to_json([list(known.alerting.items()), known.mixed])


def _unpack_known_campaigns(packed: bytes) -> KnownCampaigns:
    alerting, mixed = from_json(packed)
    by_name = {name: (count, best) for name, (count, best) in alerting}
    return KnownCampaigns(by_name, None if mixed is None else tuple(mixed))


def _pack_weights(weights: NDArray[np.float32]) -> bytes:
    features = np.flatnonzero(weights)
    steps = np.diff(features, prepend=0)  # small numbers compress well
    return steps.astype("<i4").tobytes() + weights[features].astype("<f4").tobytes()


def _unpack_weights(packed: bytes) -> NDArray[np.float32]:
    weights, half = np.zeros(WIDTH, np.float32), len(packed) // 2
    weights[np.frombuffer(packed[:half], "<i4").cumsum()] = np.frombuffer(packed[half:], "<f4")
    return weights


def _pack_known(known: KnownTexts) -> bytes:
    return known.fingerprints.astype("<u8").tobytes() + known.verdicts.astype("i1").tobytes()


def _unpack_known(packed: bytes) -> KnownTexts:
    end = len(packed) // 9 * 8
    fingerprints = np.frombuffer(packed[:end], "<u8").astype(np.uint64)
    return KnownTexts(fingerprints, np.frombuffer(packed[end:], np.int8).copy())
