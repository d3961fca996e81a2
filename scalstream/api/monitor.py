"""The stream engine inside the caller's program."""

import secrets
import time
from collections.abc import Iterable
from numbers import Integral

from pydantic import ValidationError

from scalstream.api.arguments import as_integer, as_list, as_text, as_texts, as_verdict
from scalstream.config.engine import Settings, Watch
from scalstream.config.problems import describe
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.state.records import Changes
from scalstream.messages import Alert, Estimate, Label, LabelRequest, Verdict
from scalstream.refusals import RefusedError
from scalstream.text.document import Document
from scalstream.text.surrogates import whole_characters

_LARGEST_BATCH = 1000
_VERDICTS: dict[bool | None, Verdict] = {True: "relevant", False: "not_relevant", None: "skip"}


class Monitor:
    """Screens a stream for some watches, asks for verdicts, and estimates what it catches.

    Estimates describe the last `window` texts. Each watch asks about `label_share` of the texts,
    and with `second_opinions` asks again about some, to correct reviewers' slips. With a `seed`,
    the same calls give the same results, apart from their times.

    It keeps its state in memory, and is not thread-safe.
    """

    def __init__(
        self,
        watches: Iterable[Watch],
        *,
        window: int = 30_000,
        label_share: float = 0.03,
        second_opinions: bool = True,
        seed: int | None = None,
    ) -> None:
        if label_share is None:
            raise TypeError("label_share must be a number, not NoneType")
        if as_integer(window, "window") < 10:
            raise ValueError("window must be at least 10 texts")
        options = {
            "watches": _checked(watches),
            "window": int(window),
            "estimate_every": None,
            "budget": {"label_share": label_share, "second_opinions": second_opinions},
            "audit": {"every": None, "on_drift": False},
        }
        try:
            settings = Settings.model_validate(options)
        except ValidationError as error:
            raise ValueError(describe(error).replace("budget.", "")) from None
        secret = secrets.token_bytes() if seed is None else b"api %d" % as_integer(seed, "seed")
        self._engine = Engine(settings, secret, keep_state=False)
        self._host = InlineHost(self._engine)
        self._texts_seen = 0
        # Only `screen` advances this clock, so results do not depend on how long reviewers take.
        self._now = time.time()
        self._alerts: list[Alert] = []
        self._requests: dict[str, LabelRequest] = {}
        self._estimates: dict[str, Estimate] = {}

    def screen(self, texts: Iterable[str], ids: Iterable[str | int] | None = None) -> list[Alert]:
        """Take the next texts of the stream, and return their alerts.

        `ids` are reported back as `document_id`. By default they count the stream's texts from 0.
        """
        given = as_texts(texts, "texts")
        offsets = range(self._texts_seen, self._texts_seen + len(given))
        names = _names(offsets if ids is None else ids)
        if len(names) != len(given):
            raise ValueError(f"{len(given)} texts need as many ids, not {len(names)}")
        now = self._now = max(self._now, time.time())
        arrivals = [
            Arrival(Document(name, text), now, offset)
            for name, text, offset in zip(names, given, offsets, strict=True)
        ]
        self._texts_seen += len(arrivals)
        for start in range(0, len(arrivals), _LARGEST_BATCH):
            self._engine.ingest(arrivals[start : start + _LARGEST_BATCH], now)
            self._settle()
        return self._pop_alerts()

    def requests(self) -> list[LabelRequest]:
        """The next open requests, in the order to show them. Answering them can bring more."""
        self._settle()
        return list(self._requests.values())

    def answer(self, request_id: str, relevant: bool | None) -> list[Alert]:
        """Give or correct a verdict; None skips. Returns the late alert that it may raise."""
        verdict = _VERDICTS[as_verdict(relevant)]
        label = Label(request_id=as_text(request_id, "request_id"), verdict=verdict)
        try:
            self._engine.label(label, self._now)
        except RefusedError as error:
            raise ValueError(str(error)) from None
        self._requests.pop(request_id, None)
        self._collect(self._engine.drain())
        return self._pop_alerts()

    def estimates(self) -> dict[str, Estimate]:
        """By watch name, from all texts and verdicts so far. Empty before the first text."""
        self._engine.publish_estimates(self._now)
        self._settle()
        return dict(self._estimates)

    def _settle(self) -> None:
        self._collect(self._host.settle(self._now))
        self._requests = {
            request.id: request
            for request in self._requests.values()
            if request.expires_at.timestamp() > self._now
        }

    def _collect(self, changes: Changes) -> None:
        for message in changes.messages:
            match message:
                case Alert():
                    self._alerts.append(message)
                case LabelRequest():
                    self._requests[message.id] = message
                case Estimate():
                    self._estimates[message.watch] = message

    def _pop_alerts(self) -> list[Alert]:
        alerts, self._alerts = self._alerts, []
        return alerts


def _checked(watches: object) -> list[Watch]:
    if isinstance(watches, Watch):
        raise TypeError("watches must be a list of Watch; put the one in a list")
    checked = []
    for at, watch in enumerate(as_list(watches, "watches")):
        if not isinstance(watch, Watch):
            raise TypeError(f"watches[{at}] must be a Watch, not {type(watch).__name__}")
        if watch.attribute_paths:
            raise ValueError(f"watches[{at}] reads fields, in `only` or a rule; texts have none")
        checked.append(watch.model_copy(update={"guidance": whole_characters(watch.guidance)}))
    if not checked:
        raise ValueError("watches is empty; give at least one Watch")
    return checked


def _names(ids: object) -> list[str]:
    names = []
    for at, name in enumerate(as_list(ids, "ids")):
        if not isinstance(name, str | Integral):
            raise TypeError(f"ids[{at}] must be a str or an int, not {type(name).__name__}")
        names.append(whole_characters(str(name)))
    return names
