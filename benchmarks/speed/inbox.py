"""An inbox of a million alerts: its pages and searches, and ingest while people use it."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch
from benchmarks.speed.stored_engine import BATCH, FILES, RESERVOIR, WINDOW, FedEngine
from scalstream.cli.memory import collect_seldom
from scalstream.config.loading import load_config
from scalstream.daemon import triage
from scalstream.daemon.stored_engine import StoredEngine, open_engine
from scalstream.engine.state.context import DAY, moment
from scalstream.messages import Alert
from scalstream.store.alerts.keys import first_number_at
from scalstream.store.alerts.reading import inbox_page
from scalstream.store.alerts.rows import AlertFilter, InboxAction

ALERTS = 1_000_000
_GOAL_MS = 200
_PAUSE_SECONDS = 0.2
_STARTED = time.time() - 30 * DAY
_FLOOD, _OLD_FLOOD = "f" * 16, "e" * 16
_HALFWAY = _STARTED + 15 * DAY
QUERIES = {
    "The first page": {},
    "A page halfway down": {"cursor": first_number_at(_HALFWAY)},
    "A page that must pass a campaign of a tenth of them": {"priority": "low"},
    "That campaign's own page": {"campaign": _FLOOD},
    "A watch with one alert in 50,000": {"watch": "rare"},
    "One day, two weeks ago": {"since": moment(_HALFWAY), "until": moment(_HALFWAY + DAY)},
    "A field's value": {"field": ["author=user77"]},
    "A rare word": {"q": "bluetooth"},
    "Two common words": {"q": "remote attackers"},
    "A common phrase, halfway down": {"q": '"in the"', "cursor": first_number_at(_HALFWAY)},
    "Common words that are never a phrase": {"q": '"the to in"'},
    "A word of that campaign": {"q": "vulnerability", "priority": "low"},
    "A common word on the rare watch": {"q": "the", "watch": "rare"},
    "A common word among closed alerts": {"q": "the", "state": "closed"},
}


def inbox(size: float) -> Iterator[Figure]:
    collect_seldom()
    count = int(ALERTS * size)
    with TemporaryDirectory() as folder:
        config = load_config(workload.config_file(Path(folder), FILES, WINDOW, RESERVOIR))
        with open_engine(config.model_copy(update={"most_alerts": count})) as stored:
            seconds, megabytes = _fill(stored, count), config.state.stat().st_size / 1e6
            measured = f"{count:,} of them, in {megabytes:,.0f} MB"
            yield Figure("Storing an alert", measured, 1e6 * seconds / count, unit=" µs")
            yield _close_a_campaign(stored, count)
            for what, query in QUERIES.items():
                runs = [_ask(config.state, **query) for _ in range(3)]
                slowest, rows = max(runs)
                yield Figure(what, f"{rows} rows", 1000 * slowest, at_most=_GOAL_MS, unit=" ms")
            yield _ingest(FedEngine(stored, 1), config.state)


def _alert(number: int, count: int) -> Alert:
    """One in 20 is high. The newest tenth are one campaign, and so is every tenth of the rest."""
    name = hashlib.blake2b(b"%d" % number, digest_size=8).hexdigest()
    flooding = number >= 0.9 * count
    return Alert(
        id=name,
        time=moment(_STARTED + 30 * DAY * (number - number % 20) / count),
        watch="rare" if number % 50_000 == 1 else "common",
        watch_revision=1,
        document_id=str(number),
        group_id=name,
        campaign_id=_FLOOD if flooding else _OLD_FLOOD if number % 10 == 5 else name,
        score=0.9,
        priority="high" if number % 20 == 0 and not flooding else "low",
        provisional=False,
        trigger="score",
        text=f"A vulnerability to fear, {number}" if flooding else workload.text(number),
        fields={"author": f"user{number % 5000}"},
    )


def _fill(stored: StoredEngine, count: int) -> float:
    stopwatch = Stopwatch()
    for numbers in workload.chunks(range(count), 4 * BATCH):
        stored.progress.sent_elsewhere += [_alert(number, count) for number in numbers]
        with stopwatch:
            stored.commit()
    return stopwatch.seconds


def _close_a_campaign(stored: StoredEngine, count: int) -> Figure:
    wanted = InboxAction(alerts=[_alert(5, count).id], state="closed", campaigns=True, analyst="a")
    stopwatch = Stopwatch()
    with stopwatch:
        changed = triage.act(stored, wanted, time.time()).changed
    return Figure("Closing a campaign", f"{changed:,} alerts", stopwatch.seconds, unit=" s")


def _ask(path: Path, cursor: int | None = None, **wanted: object) -> tuple[float, int]:
    """The CPU seconds for a page as JSON, and its rows."""
    started = time.thread_time()
    page = inbox_page(path, AlertFilter(**wanted), 50, cursor, "campaign" not in wanted)
    page.model_dump_json()
    return time.thread_time() - started, len(page.alerts)


class _Searching:
    """Asks one query after another on a thread of this process, as the daemon's HTTP does."""

    def __init__(self, state: Path) -> None:
        self._state, self._queries = state, cycle(QUERIES.values())

    def __enter__(self) -> None:
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._ask)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _ask(self) -> None:
        while not self._stopping.is_set():
            _ask(self._state, **next(self._queries))
            self._stopping.wait(_PAUSE_SECONDS)


def _ingest(engine: FedEngine, state: Path) -> Figure:
    """By the clock, since a wait for a lock costs no CPU. The inbox is full, and is trimmed."""
    engine.feed(8 * BATCH)
    alone, searched, searching = [], [], _Searching(state)
    for _ in range(15):
        for rates, company in (alone, nullcontext()), (searched, searching):
            with company:
                started = time.perf_counter()
                engine.feed(2 * BATCH)
                rates.append(2 * BATCH / (time.perf_counter() - started))
    rates = f"{median(searched):,.0f} a second, against {median(alone):,.0f}"
    return Figure("Ingest while it is searched", rates, median(searched) / median(alone), 0.9)
