"""An engine with two watches, a store in a dict and a faultless reviewer."""

from scalstream.config.engine import Settings, Watch
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, Label, LabelRequest
from tests.daemon.synthetic import QUERIES, documents

CARDS, MALWARE = (Watch(name=name, query=query) for name, query in QUERIES.items())
STREAM = documents(4000)
NOW = 1_800_000_000.0
_BATCH = 250


class Rig:
    def __init__(self, watches=(CARDS, MALWARE), encoder=None, **settings):
        self.encoder = encoder
        self.settings = Settings(
            **{
                "watches": watches,
                "window": 2000,
                "estimate_every": "never",
                "budget": {"label_share": 0.06, "second_opinions": False},
                "audit": {"every": "never", "on_drift": False},
            }
            | settings
        )
        self.records, self.messages, self.unanswered = {}, [], []
        self.topics, self.sent, self.now = {}, 0, NOW
        self.restart()

    def restart(self):
        self.engine = Engine(self.settings, b"secret", self.records.values(), encoder=self.encoder)

    def restarted(self):
        """Another rig, as if this one had been killed and started again."""
        other = Rig((), self.encoder)
        other.settings, other.sent, other.now = self.settings, self.sent, self.now
        other.records, other.topics = dict(self.records), dict(self.topics)
        other.unanswered = list(self.unanswered)
        other.restart()
        return other

    def set_watches(self, *watches):
        self.settings = self.settings.model_copy(update={"watches": watches})
        self.engine.set_watches(watches, self.now)
        self.settle()

    def settle(self):
        changes = InlineHost(self.engine).settle(self.now, self.now)
        for key in changes.removed:
            self.records.pop(key, None)
        self.records |= {(record.kind, record.key): record for record in changes.saved}
        self.messages += changes.messages
        self.unanswered += [m for m in changes.messages if isinstance(m, LabelRequest)]

    def send(self, made):
        self.topics |= {each.id: each.topics for each in made}
        arrivals = [Arrival(d.document, self.now, at) for at, d in enumerate(made, self.sent)]
        self.sent += len(made)
        self.engine.ingest(arrivals, self.now)
        self.settle()

    def answer_all(self):
        while self.unanswered:
            requests, self.unanswered = self.unanswered, []
            for request in requests:
                relevant = request.watch in self.topics[request.document_id]
                verdict = "relevant" if relevant else "not_relevant"
                self.engine.label(Label(request_id=request.id, verdict=verdict), self.now)
            self.settle()

    def stream(self, count, answering=True):
        """The next documents of the stream. Returns the messages that they lead to."""
        before = len(self.messages)
        for _ in range(count // _BATCH):
            self.send(STREAM[self.sent : self.sent + _BATCH])
            if answering:
                self.answer_all()
        return self.messages[before:]

    def status(self, name):
        return next((w for w in self.engine.status(self.now).watches if w.name == name), None)

    def estimate(self, name):
        self.engine.publish_estimates(self.now)
        self.settle()
        return self.status(name).stream_estimate

    def recall(self, name, start):
        """Of the `score` alerts, from that document of the stream on."""
        relevant = {each.id for each in STREAM[start : self.sent] if name in each.topics}
        alerted = {a.document_id for a in of(self.messages, Alert, name) if a.trigger == "score"}
        return len(relevant & alerted) / len(relevant)


def of(messages, kind, name):
    return [message for message in messages if isinstance(message, kind) and message.watch == name]
