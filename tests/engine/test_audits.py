"""Audits inside the engine, on a synthetic stream with a simulated reviewer."""

import gc
import json
import random

import pytest

from scalstream.config.engine import Settings, Watch
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, Estimate, Label, LabelRequest
from scalstream.refusals import NotFoundError
from scalstream.sampling.sampled import SliceTable
from scalstream.text.document import Document
from tests.daemon.synthetic import QUERIES, documents
from tests.engine.rig import Rig

CARDS = Watch(name="cards", query=QUERIES["cards"])
STREAM = documents(6000)
RELEVANT = {each.id for each in STREAM if "cards" in each.topics}
DAY = 86400


class Bench:
    """Keeps the engine's records as a store would, and answers its requests."""

    def __init__(self, watch=CARDS, budget=None, **audit):
        self.settings = Settings(
            watches=[watch],
            window=2000,
            estimate_every="never",
            budget={"second_opinions": False, **(budget or {"label_share": 0.05})},
            audit={"every": "never", "on_drift": False, "subsample": 10, **audit},
        )
        self.records, self.messages, self.unanswered = {}, [], []
        self.now, self.sent = 1_800_000_000.0, 0
        self.judge = lambda document: "relevant" if document in RELEVANT else "not_relevant"
        self.restart()

    def restart(self):
        self.engine = Engine(self.settings, b"secret", self.records.values())
        self.host = InlineHost(self.engine)

    def keep(self, changes):
        for key in changes.removed:
            self.records.pop(key, None)
        self.records |= {(record.kind, record.key): record for record in changes.saved}
        self.messages += changes.messages
        self.unanswered += [m for m in changes.messages if isinstance(m, LabelRequest)]

    def settle(self):
        self.keep(self.host.settle(self.now))

    def answer(self):
        requests, self.unanswered = self.unanswered, []
        for request in requests:
            if verdict := self.judge(request.document_id):
                self.engine.label(Label(request_id=request.id, verdict=verdict), self.now)
        self.settle()

    def answer_all(self):
        self.settle()
        while self.unanswered:
            self.answer()

    def stream(self, count, answering=True):
        for _ in range(count // 250):
            batch = enumerate(STREAM[self.sent : self.sent + 250], self.sent)
            self.engine.ingest(
                [Arrival(Document(d.id, d.text), self.now, at) for at, d in batch], self.now
            )
            self.sent += 250
            self.answer_all() if answering else self.settle()

    def begin_audit(self, rounds=0):
        self.engine.request_audit("cards", self.now)
        self.settle()
        while self.status.audit.rounds_done < rounds:
            self.answer()

    def alerted(self):
        alerts = [m for m in self.messages if isinstance(m, Alert) and m.trigger == "score"]
        return {alert.document_id for alert in alerts}

    def audits(self):
        return [m for m in self.messages if isinstance(m, Estimate) and m.kind == "audit"]

    def true_figures(self, audit):
        """Prevalence and the alerts' recall, in the window that the audit froze."""
        frozen = STREAM[audit.documents_seen - audit.documents : audit.documents_seen]
        relevant = {each.id for each in frozen} & RELEVANT
        return len(relevant) / len(frozen), len(relevant & self.alerted()) / len(relevant)

    @property
    def status(self):
        return self.engine.status(self.now).watches[0]


def audited(bench, count=2000):
    bench.stream(count)
    bench.begin_audit()
    bench.answer_all()
    (audit,) = bench.audits()
    return audit


def test_an_audit_on_demand_measures_the_window_and_reuses_labels():
    bench = Bench()
    audit = audited(bench, 3000)
    prevalence, recall = bench.true_figures(audit)
    assert audit.prevalence.value == pytest.approx(prevalence, rel=0.25)
    assert audit.live_recall.value == pytest.approx(recall, abs=0.1)
    assert audit.audit.labels_in_hand > 0
    assert audit.audit.labels - audit.audit.labels_in_hand == bench.status.labels_requested["audit"]
    assert (bench.status.audit, bench.status.audit_estimate) == (None, audit)
    assert not [kind for kind, _ in bench.records if kind in ("audit", "sample")]


def test_audits_whose_documents_reach_the_worker_in_lots_end_the_same(monkeypatch):
    def estimates(losing_cache_at=None):
        rig, cache, jobs_run = (
            Rig(audit={"every": "never", "on_drift": False, "subsample": 5}),
            {},
            0,
        )
        rig.stream(750)
        for name in ("cards", "malware"):
            rig.engine.request_audit(name, rig.now)
            rig.send(STREAM[rig.sent : rig.sent + 100])  # so that their samples differ
        rig.engine.tick(rig.now)
        while jobs := rig.engine.new_jobs():
            for job in jobs:
                jobs_run += 1
                cache = {} if jobs_run == losing_cache_at else cache
                rig.engine.finish(job, job.run(cache), rig.now)
        rig.answer_all()
        audits = [m for m in rig.messages if isinstance(m, Estimate) and m.kind == "audit"]
        return sorted(audits, key=lambda audit: audit.watch)  # either may finish first

    whole = estimates()
    monkeypatch.setattr("scalstream.engine.audits.run.CHUNK", 200)
    assert [audit.documents for audit in whole] == [750, 850]
    assert [audit.recall for audit in estimates(6)] == [audit.recall for audit in whole]


def test_live_recall_is_of_the_alerts_sent_and_not_of_the_audits_classifier():
    bench = Bench(CARDS.model_copy(update={"max_alerts_per_day": 60}), subsample=30)
    audit = audited(bench)
    recall = bench.true_figures(audit)[1]
    assert recall < 0.5 < 0.8 < audit.recall.value
    assert audit.live_recall.value == pytest.approx(recall, abs=0.1)
    assert audit.audit.disagrees_with_stream is False


def test_it_disagrees_with_a_stream_whose_labels_hid_the_misses():
    bench = Bench(CARDS.model_copy(update={"max_alerts_per_day": 60}), subsample=30)
    faultless = bench.judge
    bench.judge = lambda document: faultless(document) if document in bench.alerted() else "skip"
    bench.stream(2000)
    bench.judge = faultless
    assert audited(bench, 0).audit.disagrees_with_stream is True


def test_live_recall_is_withheld_over_documents_that_the_watch_never_screened():
    bench = Bench()
    history = [Arrival(Document(d.id, d.text), bench.now, at) for at, d in enumerate(STREAM[:500])]
    bench.engine.ingest(history, bench.now, history=True)
    bench.sent = len(history)
    audit = audited(bench, 500)
    assert audit.prevalence
    assert (audit.live_recall, audit.audit.disagrees_with_stream) == (None, None)
    assert "never screened" in audit.withheld


def test_a_schedule_in_documents():
    bench = Bench(every=1500, subsample=3)
    bench.stream(3500)
    assert [audit.documents_seen for audit in bench.audits()] == [1750, 3250]


def test_a_schedule_in_time_holds_across_a_restart_and_never_overlaps():
    bench = Bench(every="7d", budget={"labels_per_day": 1000, "request_expiry": "60d"})
    bench.stream(1000)
    bench.now += 6 * DAY
    bench.restart()
    bench.settle()
    assert bench.status.audit is None
    bench.now += DAY
    bench.settle()
    first = bench.status.audit
    assert first.cause == "schedule"
    bench.now += 8 * DAY
    bench.settle()
    assert bench.status.audit.id == first.id
    with pytest.raises(ValueError, match="running already"):
        bench.engine.request_audit("cards", bench.now)


def test_an_audit_called_by_drift_draws_its_own_sub_samples():
    usual, called = audited(Bench(subsample=5), 1000), Bench(subsample=5)
    called.stream(1000)
    for key, record in called.records.items():
        if record.kind == "ledger":
            ledger = json.loads(record.body) | {"drift_wants_audit": True}
            called.records[key] = record._replace(body=json.dumps(ledger).encode())
    called.restart()
    called.settle()
    assert called.status.audit.cause == "drift"
    called.answer_all()
    (audit,) = called.audits()
    assert audit.audit.labels_in_hand < usual.audit.labels_in_hand


def test_restarts_in_an_audit_change_nothing_and_ask_nothing_twice():
    steady, broken = audited(Bench(subsample=5), 1000), Bench(subsample=5)
    broken.stream(1000)
    broken.begin_audit()
    for _ in range(6):
        broken.restart()
        broken.settle()
        broken.answer()
    # Killed while the worker has a round, whose result is lost.
    for request in broken.unanswered:
        label = Label(request_id=request.id, verdict=broken.judge(request.document_id))
        broken.engine.label(label, broken.now)
    broken.engine.tick(broken.now)
    assert broken.engine.new_jobs()
    broken.keep(broken.engine.drain())
    broken.restart()
    broken.answer_all()
    (audit,) = broken.audits()
    assert (audit.id, audit.prevalence) == (steady.id, steady.prevalence)
    assert audit.audit.paper == steady.audit.paper
    asked = [m.document_id for m in broken.messages if isinstance(m, LabelRequest)]
    assert len(asked) == len(set(asked))


def test_the_frozen_documents_outlive_their_window_and_a_restart():
    bench = Bench()
    bench.stream(2000)
    bench.begin_audit(rounds=5)
    bench.stream(3000, answering=False)
    bench.restart()
    bench.answer_all()
    (audit,) = bench.audits()
    assert (audit.documents_seen, audit.documents) == (2000, 2000)
    assert audit.prevalence.value == pytest.approx(bench.true_figures(audit)[0], rel=0.25)
    for _ in range(10):  # deletions are spread over commits
        bench.settle()
    stored = sum(kind == "document" for kind, _ in bench.records)
    assert stored == bench.engine.status(bench.now).reservoir_documents


def test_skipped_and_expired_requests_are_missing_and_the_audit_ends():
    bench = Bench()
    bench.stream(1000)
    bench.begin_audit(rounds=12)
    expiring, bench.unanswered = bench.unanswered, []
    faultless = bench.judge
    bench.judge = lambda document: "skip" if document.endswith("7") else faultless(document)
    bench.now += 5 * DAY
    bench.answer_all()
    (audit,) = bench.audits()
    none_relevant, all_relevant = audit.audit.prevalence_if_unanswered
    assert bench.status.labels_expired == len(expiring) > 0
    assert audit.audit.unanswered > len(expiring)
    assert none_relevant <= audit.prevalence.value < all_relevant


def test_an_audit_ends_without_a_clock_when_requests_are_never_answered():
    bench, lots = Bench(), random.Random(0)
    faultless = bench.judge
    bench.judge = lambda document: None if lots.random() < 0.3 else faultless(document)
    bench.stream(2000)
    bench.begin_audit()
    bench.answer_all()
    assert not bench.audits()
    while bench.engine.stop_waiting():
        bench.answer_all()
    (audit,) = bench.audits()
    fresh = audit.audit.labels - audit.audit.labels_in_hand
    # It would be more, if the requests that the stream lost were not made again.
    assert audit.audit.unanswered / fresh == pytest.approx(0.3, abs=0.07)
    assert fresh == bench.status.labels_requested["audit"]
    assert audit.prevalence.value == pytest.approx(bench.true_figures(audit)[0], rel=0.25)


def test_a_round_does_not_wait_for_a_request_that_answers_have_gone_past():
    bench = Bench()
    bench.stream(1000)
    bench.begin_audit(rounds=12)
    round_ignored, bench.unanswered = bench.status.audit.rounds_done, []
    bench.answer_all()
    assert bench.status.audit.rounds_done == round_ignored
    bench.stream(500)
    assert bench.audits()[0].audit.unanswered > 0


def test_pausing_holds_an_audit_and_removing_ends_it():
    bench = Bench()
    bench.stream(1000)
    bench.begin_audit(rounds=3)
    bench.engine.set_watches([CARDS.model_copy(update={"paused": True})], bench.now)
    held = bench.status.audit.rounds_done
    bench.answer_all()
    assert bench.status.audit.rounds_done == held
    bench.engine.set_watches([CARDS], bench.now)
    bench.settle()
    assert bench.status.audit.rounds_done > held
    bench.engine.set_watches([], bench.now)
    bench.answer_all()
    bench.restart()
    assert (bench.status.audit, bench.audits()) == (None, [])


def test_an_audit_is_refused_without_documents_or_a_watch():
    bench = Bench()
    with pytest.raises(ValueError, match="needs 100 documents"):
        bench.engine.request_audit("cards", bench.now)
    with pytest.raises(NotFoundError):
        bench.engine.request_audit("other", bench.now)


def test_a_cancelled_audit_keeps_its_verdicts_withdraws_its_requests_and_stays_ended():
    bench = Bench(every="1d")
    bench.stream(1000)
    bench.begin_audit(rounds=12)
    before = bench.status
    assert before.audit.phase == "waiting_for_people"
    bench.now += 2 * DAY  # the next is overdue
    with pytest.raises(NotFoundError):
        bench.engine.cancel_audit("cards", bench.now, "another audit's id")
    bench.engine.cancel_audit("cards", bench.now, before.audit.id)
    assert bench.status.labels_pending == before.labels_pending - before.audit.labels_pending
    bench.settle()
    bench.restart()
    assert (bench.status.audit, bench.status.labels_received) == (None, before.labels_received)
    bench.answer_all()
    assert not bench.audits()
    assert not [kind for kind, _ in bench.records if kind in ("audit", "sample")]


def test_an_audit_says_when_the_budget_holds_it_back():
    bench = Bench(budget={"labels_per_day": 20}, every=1000)
    bench.stream(1500)
    assert (bench.status.audit.phase, bench.status.audit.labels_pending) == (
        "waiting_for_budget",
        0,
    )


def test_the_worker_keeps_no_documents_of_an_audit_that_has_ended():
    rig, cache = Rig(audit={"every": "never", "on_drift": False, "subsample": 5}), {}

    def work():
        """Returns the most samples that the worker held."""
        held = 0
        rig.engine.tick(rig.now)
        while jobs := rig.engine.new_jobs():
            for job in jobs:
                rig.engine.finish(job, job.run(cache), rig.now)
                held = max(held, len(cache.get("audit corpora", ())))
        return held

    rig.stream(500)
    rig.engine.request_audit("cards", rig.now)
    assert work() == 1
    rig.engine.cancel_audit("cards", rig.now)
    rig.stream(250)
    rig.engine.request_audit("cards", rig.now)
    while rig.status("cards").audit:
        assert work() <= 1
        rig.engine.stop_waiting()
    assert not cache["audit corpora"]


def test_a_small_audit_that_outlasts_the_window_keeps_only_its_own_documents_in_memory():
    def rows():
        gc.collect()
        return sum(each.size for each in gc.get_objects() if type(each) is SliceTable)

    others, bench = rows(), Bench(documents=500)
    bench.stream(2000)
    bench.begin_audit(rounds=2)
    bench.stream(3000, answering=False)
    assert rows() - others <= 2000 + 500
    bench.answer_all()
    (audit,) = bench.audits()
    assert audit.documents == 500
