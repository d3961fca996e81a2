"""A real engine on a synthetic stream, with a clock and a store that a test controls."""

from functools import cache

from pydantic import TypeAdapter

from scalstream.config.engine import Settings, Watch
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.labelling.cases import Case
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.state.context import moment
from scalstream.messages import Label, LabelRequest
from scalstream.text.document import Document
from tests.daemon.synthetic import QUERIES, documents

CARDS = Watch(name="cards", query=QUERIES["cards"])
MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = 1_767_571_200.0  # 00:00 UTC
_CASE = TypeAdapter(Case)


@cache
def _stream():
    return documents(12_000)


def is_relevant(document_id):
    return "cards" in _stream()[int(document_id[1:])].topics


def truthful(request):
    return "relevant" if is_relevant(request.document_id) else "not_relevant"


def ids(requests):
    return [request.id for request in requests]


def texts(requests):
    return {request.text for request in requests}


class Team:
    def __init__(self, seed=0, outstanding=100, window=4000, **budget):
        amount = {} if "labels_per_day" in budget else {"label_share": 0.1}
        self.settings = Settings(
            watches=[CARDS],
            window=window,
            estimate_every="never",
            budget=amount | {"second_opinions": False} | budget,
            review={"outstanding": outstanding},
            audit={"every": "never", "on_drift": False, "subsample": 10},
        )
        self.records, self.messages, self.topic = {}, [], []
        self.now, self.sent, self._secret = MONDAY, 0, f"team {seed}".encode()
        self.engine = Engine(self.settings, self._secret)
        self._host = InlineHost(self.engine)

    def restart(self):
        self.settle()
        self.engine = Engine(self.settings, self._secret, self.records.values())
        self._host = InlineHost(self.engine)
        self.settle()

    def edit(self, **changes):
        watch = self.settings.watches[0].model_copy(update=changes)
        self.settings = self.settings.model_copy(update={"watches": (watch,)})
        self.engine.set_watches([watch], self.now)

    def settle(self):
        changes = self._host.settle(self.now)
        for key in changes.removed:
            self.records.pop(key, None)
        self.records |= {(record.kind, record.key): record for record in changes.saved}
        self.messages += changes.messages
        self.topic += [m for m in changes.messages if isinstance(m, LabelRequest)]

    def wait(self, seconds):
        self.now += seconds
        self.settle()

    def stream(self, count, repeating=None):
        places = range(self.sent, self.sent + count)
        made = [repeating or _stream()[place] for place in places]
        ids = [getattr(each, "document_id", each.id) for each in made]
        arrivals = zip(ids, made, places, strict=True)
        self.engine.ingest(
            [Arrival(Document(id, d.text), self.now, at) for id, d, at in arrivals], self.now
        )
        self.sent += count
        self.settle()
        return self

    def lease(self, reviewer, count=1):
        return self.engine.lease(reviewer, count, self.now)

    def lease_all(self, reviewer):
        return self.lease(reviewer, 10_000)

    def answer(self, request, verdict, reviewer=None, at=None, id=None):
        judged_at = None if at is None else moment(at)
        label = Label(
            request_id=request.id, verdict=verdict, reviewer=reviewer, judged_at=judged_at, id=id
        )
        self.engine.label(label, self.now)

    def consume(self, judge=truthful):
        """Answer the topic until it is dry. Returns the requests, in their order."""
        seen = []
        while self.topic:
            requests, self.topic = self.topic, []
            for request in requests:
                if verdict := judge(request):
                    self.answer(request, verdict)
            seen += requests
            self.settle()
        return seen

    def work(self, reviewer, judge=truthful, most=10_000):
        """Lease and answer, one at a time, until nothing is left."""
        seen = []
        while len(seen) < most and (requests := self.lease(reviewer)):
            self.now += 5
            self.answer(requests[0], judge(requests[0]), reviewer)
            seen += requests
        self.settle()
        return seen

    def taught(self, count=2000, judge=truthful):
        for _ in range(count // 500):
            self.stream(500).consume(judge)
        return self

    def cases(self):
        """As they are stored, by the id of each of their requests."""
        self.settle()
        stored = [_CASE.validate_json(r.body) for r in self.records.values() if r.kind == "case"]
        return {request.id: case for case in stored for request in case.requests}

    def case(self, request):
        return self.cases()[request.id]

    def estimate(self):
        self.engine.publish_estimates(self.now)
        self.settle()
        return self.status.stream_estimate

    @property
    def status(self):
        return self.engine.status(self.now).watches[0]
