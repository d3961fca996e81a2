"""The base of both review queues: the labels on record, and the verdicts that stand."""

import hashlib
import hmac
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from scalstream.messages import Label, LabelRequest, Model, Tab
from scalstream.offline.local_review.leases import Holder, Leases
from scalstream.offline.local_review.store import ReviewStore
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.web.routes.queue import Progress

# These requests never expire, but the message must name a date.
_EXPIRY = timedelta(days=365)


class Item(NamedTuple):
    """What a reviewer is shown."""

    watch: str
    guidance: str
    document_id: str
    text: str
    fields: dict[str, Any]


class Judged(Model):
    """A request, and the verdict that stands."""

    request: LabelRequest
    verdict: str


def standing(labels: Iterable[Label]) -> dict[str, Label]:
    """By request: the latest label whose reviewer has not retracted it."""
    latest: dict[tuple[str, str | None], Label] = {}
    for label in labels:
        latest.pop(key := (label.request_id or "", label.reviewer), None)
        if label.verdict != "retract":
            latest[key] = label
    return {request_id: label for (request_id, _), label in latest.items()}


class LocalQueue(ABC):
    """A `ReviewQueue` over a `ReviewStore`. A subclass says what is asked, and of whom."""

    def __init__(self, store: ReviewStore, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._leases = store, Leases(clock)
        self.lock = threading.RLock()
        """No verdict changes while it is held."""
        if (secret := store.entry("secret")) is None:
            store.set_entry("secret", secret := f'"{secrets.token_hex(16)}"')
        self._secret = secret.encode()
        self._labels = store.labels()
        self._standing = standing(self._labels)
        self._items: dict[str, Item] = {}
        """Every request so far, by id."""

    @property
    def token(self) -> str:
        """The same after a restart, so that an open page can carry on."""
        return self._opaque("token")

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @property
    def labels_given(self) -> int:
        """It grows with every verdict, correction and undo."""
        return len(self._labels)

    @property
    def has_had_tab(self) -> bool:
        return self._leases.has_had_tab

    @property
    def has_open_tab(self) -> bool:
        with self.lock:
            return self._leases.has_open_tab

    @abstractmethod
    def progress(self, reviewer: str, watch: str | None = None) -> Progress: ...

    @abstractmethod
    def _open_to(self, holder: Holder) -> list[str]:
        """The ids that it may lease unless another holds them, in order. The lock is held."""

    def correctable(self) -> list[Judged]:
        """The verdicts that the page may list for another look."""
        return []

    def lease(
        self, reviewer: str, count: int, watch: str | None, tab: Tab | None = None
    ) -> list[LabelRequest]:
        if watch is not None:
            raise RefusedError("this review is not divided by watch")
        holder, showing = Holder(reviewer, tab.id if tab else None), tab.showing if tab else None
        with self.lock:
            if not count:
                self._leases.release(holder)
                return []
            holders = {key: self._leases.holder(key) for key in self._open_to(holder)}
            usable = [key for key, held in holders.items() if held in (holder, None)]
            chosen = sorted(usable, key=lambda key: (key != showing, holders[key] is None))[:count]
            self._leases.grant(holder, chosen)
            return list(map(self._request, chosen))

    def submit(self, labels: Sequence[Label]) -> None:
        with self.lock:
            known, fresh = {label.id for label in self._labels}, []
            for label in labels:
                if label.request_id is None:
                    raise RefusedError("here a label needs a request_id")
                if (item := self._items.get(label.request_id)) is None:
                    raise NotFoundError(repr(label.request_id), "unknown_request")
                if label.id is None or label.id not in known:
                    known.add(label.id)
                    # With its text, a verdict is of use even when the documents' file is gone.
                    subject = {"document_id": item.document_id, "text": item.text}
                    judged_at = label.judged_at or datetime.now(UTC)
                    fresh.append(label.model_copy(update={**subject, "judged_at": judged_at}))
            self._store.append(fresh)
            self._labels += fresh
            self._standing = standing(self._labels)
            for label in fresh:
                if label.verdict == "retract":
                    self._leases.give_back(label.request_id or "", label.reviewer)

    def _request(self, request_id: str) -> LabelRequest:
        now, item = datetime.now(UTC), self._items[request_id]._asdict()
        return LabelRequest(
            id=request_id, time=now, expires_at=now + _EXPIRY, watch_revision=1, **item
        )

    def _relevant(self, request_id: str) -> bool | None:
        """None if it is skipped or unanswered."""
        label = self._standing.get(request_id)
        return None if label is None or label.verdict == "skip" else label.verdict == "relevant"

    def _opaque(self, name: str) -> str:
        return hmac.new(self._secret, name.encode(), hashlib.sha256).hexdigest()[:32]
