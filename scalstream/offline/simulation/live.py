"""The real daemon on the synthetic forum, beside a simulated reviewer who leaves some work over."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path

from scalstream.config.daemon import Http
from scalstream.config.engine import AuditSettings, Budget, ReviewSettings, Settings
from scalstream.daemon.embedded import Running, embedded
from scalstream.messages import Label
from scalstream.offline.simulation.replay import faultless
from scalstream.offline.simulation.synthetic import WATCHES, synthetic_posts
from scalstream.refusals import NotFoundError

_WINDOW = 25_000
_SETTINGS = Settings(
    # So that the likeliest alerts head the inbox.
    watches=tuple(w.model_copy(update={"priority_share": 0.005}) for w in WATCHES),
    window=_WINDOW,
    estimate_every=timedelta(seconds=3),
    budget=Budget(label_share=0.04, second_opinions=False),
    # Short, so that a visitor who leaves the page holds up no audit for long.
    review=ReviewSettings(lease=timedelta(seconds=30)),
    audit=AuditSettings(every=_WINDOW, subsample=10, documents=10_000),
)
_STEP_SECONDS = 0.25
# Posts in a step. The first window fills fast, so that there is soon something to see.
_EARLY_POSTS, _LATER_POSTS = 200, 25
_REVIEWER = "simulated reviewer"
_LEFT_FOR_THE_USER = 4


class LiveDemo:
    """Owns the demo's posts, and knows which of them are relevant."""

    def __init__(self, seed: int) -> None:
        self._posts = synthetic_posts(seed)
        self._relevant: set[tuple[str, str]] = set()

    def daemon(self, folder: Path, port: int) -> AbstractContextManager[Running]:
        return embedded(_SETTINGS, self._batches(), folder, http=Http(port=port))

    def review(self, running: Running) -> None:
        """Until the daemon fails, or Ctrl-C. A watch that the user adds is theirs to label."""
        known = {watch.name for watch in WATCHES}
        while not running.ended.done():
            time.sleep(_STEP_SECONDS)
            for watch in running.view.snapshot().engine.watches:
                if watch.name in known and watch.labels_pending > _LEFT_FOR_THE_USER:
                    # The user may have removed the watch meanwhile.
                    with suppress(NotFoundError, TimeoutError):
                        self._answer(running, watch.name, watch.labels_pending - _LEFT_FOR_THE_USER)

    def _answer(self, running: Running, watch: str, count: int) -> None:
        labels = [
            Label(
                request_id=request.id,
                verdict=faultless((watch, request.document_id) in self._relevant),
                reviewer=_REVIEWER,
            )
            for request in running.view.lease(_REVIEWER, count, watch)
        ]
        running.view.submit(labels)

    def _batches(self) -> Iterator[list[dict[str, str]]]:
        sent = 0
        while True:
            posts = list(islice(self._posts, _EARLY_POSTS if sent < _WINDOW else _LATER_POSTS))
            self._relevant.update((topic, post.id) for post in posts for topic in post.topics)
            sent += len(posts)
            yield [{"id": post.id, "text": post.text} for post in posts]
            time.sleep(_STEP_SECONDS)
