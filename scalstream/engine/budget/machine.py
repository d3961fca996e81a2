"""How many verdicts the machine may be asked for, and what it takes of people's labels."""

import math
from dataclasses import dataclass, field, replace

from scalstream.engine.state.context import DAY, Context
from scalstream.engine.stream.rate import ArrivalRate
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.sampling.budget import Account, Pace
from scalstream.sampling.inclusion import Focus, Inclusion
from scalstream.sampling.window import SLICES, Window

MOST_OPEN = 10_000
"""Questions for each watch. Each holds its text, so a dead machine must not pile them up."""
_SHORTEST_HORIZON = 20
_MOST_FOLLOWED_UP = 0.6
"""Of people's labels, the part that is set aside for what the machine has pointed to."""
_MOST_TOKENS = 10**15


@dataclass(slots=True)
class _MachineSpending:
    """One watch's account of machine verdicts, and its recent use of people's labels."""

    machine_account: Account = field(default_factory=Account)
    recent_labels: float = 0.0
    recent_follow_ups: float = 0.0


@dataclass(slots=True)
class _MachineGrants:
    """When the accounts were last granted their verdicts."""

    machine_granted_at: float | None = None


@dataclass(slots=True)
class Tokens:
    """What the built-in client has used, as its endpoint counts it."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    token_day: int = 0
    tokens_that_day: int = 0

    def today(self, now: float) -> int:
        return self.tokens_that_day if self.token_day == now // DAY else 0


class MachineBudget:
    """Owns each watch's account of machine verdicts, and the count of tokens."""

    def __init__(
        self, context: Context, watches: WatchRegistry, window: Window, rate: ArrivalRate
    ) -> None:
        assert context.settings.machine
        self._settings, self._most_kept = context.settings.machine, context.settings.reservoir_size
        self._watches, self._window, self._rate = watches, window, rate
        self._spending = context.records.part("ledger", _MachineSpending)
        self._clock = context.records.part("totals", _MachineGrants)[0]
        self.tokens = context.records.part("totals", Tokens)[0]

    def pace(self, now: float, arriving: int) -> Pace:
        """A window holds no more of a watch's verdicts than the reservoir does documents."""
        most = min(self._most_kept / max(self._window.full_size, 1), 1)
        if share := self._settings.share:
            share = min(share, most)
            documents = max(self._window.documents / SLICES, arriving)
            return Pace(share, max(share * documents, _SHORTEST_HORIZON), 0)
        daily = self._settings.daily_verdicts / max(len(self._watches.active), 1)
        least = arriving if self._window.documents else 24 * arriving
        return Pace(min(daily / max(self._rate.per_day(now), least, 1), most), max(daily, 1), 0)

    def for_stream(
        self, watch: RegisteredWatch, pace: Pace, backlog: int, focus: Focus, full: bool = False
    ) -> tuple[Inclusion, float]:
        """The chances to draw by, and the most verdicts that one batch may take.

        With `full`, the most that either could be. The head is not spared: alerts are raised there.
        """
        account = Account(pace.horizon) if full else self._spending[watch.number].machine_account
        allowed = min(account.available(pace), MOST_OPEN - backlog)
        if not watch.is_active or allowed <= 0:
            return Inclusion.spending(0, 0), 0
        return account.inclusion(pace, backlog, focus._replace(head=0)), allowed

    def left_for_people(self, watch: RegisteredWatch, pace: Pace) -> Pace:
        """Their pace for the draw on arrival, less what follow-ups have lately taken."""
        if pace.label_share >= 1:
            return pace
        own = self._spending[watch.number]
        taken = own.recent_follow_ups / max(own.recent_labels, pace.horizon)
        return replace(pace, label_share=pace.label_share * (1 - min(taken, _MOST_FOLLOWED_UP)))

    def grant(self, documents: int, people: Pace, now: float) -> None:
        """For so many arrivals. `people` is the pace of their labels."""
        pace, labels = self.pace(now, documents), documents * people.label_share
        fading = math.exp(-labels / (2 * people.horizon))
        for watch in self._watches.active:
            own = self._spending[watch.number]
            if self._settings.share:
                own.machine_account.grant(pace.label_share * documents, pace)
            own.recent_labels = fading * own.recent_labels + labels
            own.recent_follow_ups *= fading

    def grant_for_time(self, now: float) -> None:
        last, self._clock.machine_granted_at = self._clock.machine_granted_at, now
        if not self._settings.share and last is not None and (seconds := now - last) > 0:
            pace = self.pace(now, 0)
            for watch in self._watches.active:
                account = self._spending[watch.number].machine_account
                account.grant(pace.horizon * min(seconds / DAY, 1), pace)

    def charge(self, watch: int) -> None:
        self._spending[watch].machine_account.balance -= 1

    def note_follow_up(self, watch: int) -> None:
        self._spending[watch].recent_follow_ups += 1

    def count_tokens(self, prompt: int, completion: int, now: float) -> None:
        tokens = self.tokens
        tokens.tokens_that_day = min(tokens.today(now) + prompt + completion, _MOST_TOKENS)
        tokens.token_day = int(now // DAY)
        tokens.prompt_tokens = min(tokens.prompt_tokens + prompt, _MOST_TOKENS)
        tokens.completion_tokens = min(tokens.completion_tokens + completion, _MOST_TOKENS)
