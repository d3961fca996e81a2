"""The coordinator and its screeners, without a broker, so that a policy's age can be chosen."""

import json
from collections import Counter

import numpy as np
import pytest

from benchmarks.stale_policies import PARTITIONS, Fleet
from scalstream.engine.screening.arrivals import Arrival, with_embeddings
from scalstream.engine.split.screener import LOW_ALERTS_DESCRIBED, Screener
from scalstream.engine.state.records import Records
from scalstream.estimation.cells import was_alerted
from scalstream.messages import Alert, LabelRequest
from scalstream.sampling.keys import Secret
from scalstream.text.document import Document
from tests.daemon.synthetic import documents
from tests.engine.rig import CARDS, MALWARE, STREAM, Rig, of


class SplitRig(Rig):
    """With no screeners it is one process. `fresh` and `listening` say what gets through."""

    def __init__(self, screeners, watches=(CARDS,), **settings):
        super().__init__(watches, **settings)
        self.fleet = Fleet(b"secret", screeners) if screeners else None
        self.fresh = self.listening = True
        self.partition_of = lambda offset: offset % PARTITIONS
        if self.fleet:
            self.engine.preview([each.document for each in STREAM[:250]])
            self.fleet.refresh(self.engine, self.now)

    def send(self, made):
        self.topics |= {each.id: each.topics for each in made}
        arrivals = [
            Arrival(each.document, self.now - at % 7, at, self.partition_of(at))
            for at, each in enumerate(made, self.sent)
        ]
        self.sent += len(made)
        if not self.fleet:
            self.engine.ingest(arrivals, self.now)
        else:
            arrivals = with_embeddings(arrivals, self.encoder)
            if self.fresh:
                self.fleet.refresh(self.engine, self.now)
            self.messages += self.fleet.screen(arrivals, self.now)
            if self.listening:
                self.fleet.deliver(self.engine, self.now)
        self.settle()

    def stored(self, kind):
        return [json.loads(record.body) for record in self.records.values() if record.kind == kind]

    def reservoir(self):
        held = sorted((row[2], row[4]) for row in self.stored("document"))
        slices = sorted((s["latest"], s["documents"], s["cutoff"]) for s in self.stored("slice"))
        return held, slices

    def alerts(self):
        return [alert for alert in of(self.messages, Alert, "cards") if alert.trigger == "score"]

    def alerts_by_the_tallies(self):
        cells = (item for tally in self.stored("tally") for item in tally["cells"].items())
        return sum(count for cell, count in cells if was_alerted(int(cell)))


def flood(text, count, start=0):
    return [STREAM[0]._replace(id=f"copy{start + n}", text=text) for n in range(count)]


def test_the_reservoir_is_that_of_one_process_even_if_the_coordinator_was_away():
    reservoirs = []
    for screeners in (0, 1, 2, 4):
        rig = SplitRig(screeners, window="100s", reservoir_size=300)
        for step in range(14):
            rig.now += 9
            rig.fresh, rig.listening = not 3 <= step < 9, not 4 <= step < 8
            rig.stream(250, answering=False)
        reservoirs.append(rig.reservoir())
    held, slices = reservoirs[0]
    assert len(held) == 300
    assert sum(count for _, count, _ in slices) < rig.sent
    assert all(each == reservoirs[0] for each in reservoirs)


def test_digests_stay_small_while_the_coordinator_is_away():
    rig = SplitRig(1, window="1d", reservoir_size=100)
    rig.now += 100
    rig.fresh = rig.listening = False
    screener, kept = rig.fleet.screeners[0], 0
    for start in range(0, 4000, 250):
        some = enumerate(STREAM[start : start + 250], start)
        arrivals = [Arrival(Document(each.id, each.text), rig.now, at) for at, each in some]
        kept += sum(
            len(s.digest.candidates) for s in screener.screen(arrivals, rig.fleet.policy, 0)[0]
        )
    assert 10 < kept < 60


@pytest.mark.parametrize("screeners", [1, 4])
def test_a_stale_policy_keeps_to_the_budget_and_records_the_real_chances(screeners):
    rig = SplitRig(screeners, window=4000)
    rig.stream(1000)
    rig.fresh = False
    rig.stream(3000)
    drawn = [case for case in rig.stored("case") if case["chance"]]
    offsets = np.array([int(case["document_id"][1:]) for case in drawn])
    keys = [
        Secret(b"secret").keys(np.array([at], np.uint64), "key", "", at % PARTITIONS)[0]
        for at in offsets.tolist()
    ]
    # Given that it was drawn, a key is uniform under the chance that was really used.
    shares = np.array(keys) / [case["chance"] for case in drawn]
    assert shares.max() < 1
    assert shares.mean() == pytest.approx(0.5, abs=0.06)
    assert sum(rig.status("cards").labels_requested.values()) == pytest.approx(240, rel=0.15)
    assert rig.alerts_by_the_tallies() == len(rig.alerts()) == rig.status("cards").alerts["score"]

    estimate, relevant = rig.estimate("cards"), sum("cards" in each.topics for each in STREAM)
    assert estimate.documents == 4000
    assert estimate.prevalence.low <= relevant / 4000 <= estimate.prevalence.high
    assert estimate.recall.low <= rig.recall("cards", 0) <= estimate.recall.high


@pytest.mark.parametrize("skewed", [False, True])
def test_the_cap_holds_across_screeners_restarts_and_an_absent_coordinator(skewed):
    rig = SplitRig(4, window="7d")
    rig.now += 3600
    rig.stream(1000)
    relevant = next(case["text"] for case in rig.stored("case") if case["votes"] == [True])
    rig.set_watches(CARDS.model_copy(update={"max_alerts_per_day": 40}))
    if skewed:
        rig.partition_of = lambda _: 0
    rig.now += 86400
    rig.fleet.refresh(rig.engine, rig.now)
    before, rig.fresh, rig.listening = len(rig.alerts()), False, False
    for _ in range(2):
        rig.fleet.screeners[0] = Screener(Secret(b"secret"), PARTITIONS, rig.fleet.spent)
        rig.send(flood(relevant, 100, rig.sent))
    assert len(rig.alerts()) - before == (5 if skewed else 20)
    rig.fresh = rig.listening = True
    rig.send(flood(relevant, 100, rig.sent))
    assert len(rig.alerts()) - before == (25 if skewed else 40)
    assert rig.alerts_by_the_tallies() == len({alert.id for alert in rig.alerts()})
    alerted = {alert.document_id for alert in rig.alerts()}
    for held in Records(rig.records.values(), keep_state=False).documents.held():
        assert was_alerted(held.cell_for(held.watches[0])) == (held.document.id in alerted)


def test_screeners_get_only_what_one_process_left_of_the_days_cap():
    rig = SplitRig(0, window="7d")
    rig.now += 3600
    rig.stream(1000)
    own = len(rig.alerts())
    assert own > 10
    rig.set_watches(CARDS.model_copy(update={"max_alerts_per_day": own + 6}))
    rig.fleet = Fleet(b"secret", 2)
    rig.stream(2000)
    assert len(rig.alerts()) == own + 6


def test_copies_of_a_text_that_the_policy_does_not_know_are_counted_and_not_asked_about():
    rig = SplitRig(2, window=4000)
    rig.stream(1000)
    rig.fleet.refresh(rig.engine, rig.now)
    text, rig.fresh = "stolen card dumps for sale cvv fullz skimmer", False
    for step in range(4):
        rig.fresh = step == 3
        rig.send(flood(text, 50, 50 * step))
    (case,) = (case for case in rig.stored("case") if case["text"] == text)
    assert sum(seen["copies"] for seen in case["sightings"]) == 200
    assert Counter(r.text for r in of(rig.messages, LabelRequest, "cards"))[text] == 1


def test_a_digest_may_tell_of_texts_and_watches_that_the_state_has_lost():
    rig = SplitRig(2, window=4000)
    rig.stream(500)
    backup = dict(rig.records)
    rig.set_watches(CARDS, MALWARE)
    rig.stream(1000)
    rig.fleet.refresh(rig.engine, rig.now)
    asked = [case for case in rig.stored("case") if ("case", case["number"]) not in backup]
    text = max(asked, key=lambda case: case["score"])["text"]

    rig.records, rig.fresh = backup, False
    rig.settings = rig.settings.model_copy(update={"watches": (CARDS,)})
    rig.restart()
    rig.engine.number_from(10**6)
    rig.send(flood(text, 200))
    assert rig.engine.status(rig.now).documents_seen == 700
    (case,) = (case for case in rig.stored("case") if case["text"] == text)
    assert sum(seen["copies"] for seen in case["sightings"]) == 200


def test_a_window_in_documents_keeps_its_length_and_a_uniform_reservoir():
    rig = SplitRig(0, window=2000, reservoir_size=500)
    rig.send(STREAM[:100])
    rig.fleet = Fleet(b"secret", 2)
    for step in range(12):
        rig.send(documents(250, seed=step + 1))
        held, slices = rig.reservoir()
        keys = np.concatenate(
            [
                Secret(b"secret").keys(np.arange(n, rig.sent, PARTITIONS, np.uint64), "key", "", n)
                for n in range(PARTITIONS)
            ]
        )
        smallest = min(cutoff for _, _, cutoff in slices)
        if rig.sent < 2000:
            assert [key for key, _ in held if key < smallest] == sorted(keys[keys < smallest])
    assert 1750 <= rig.engine.status(rig.now).window_documents <= 2050
    assert 450 <= len(held) <= 500


def test_the_coordinator_hears_of_every_high_alert_and_of_the_latest_low_ones():
    rig = SplitRig(1, window="100s")
    rig.listening = False
    rig.send([*STREAM[:1000], *flood(CARDS.query + " fresh today, write to our shop", 3000)])
    sent, digests = rig.alerts(), 8  # at most: the arrivals' times are spread over seven seconds
    heard = rig.fleet.deliver(rig.engine, rig.now)
    high, low = ([a for a in heard if a.priority == priority] for priority in ("high", "low"))
    assert high == [alert for alert in sent if alert.priority == "high"]
    assert len(high) > 5 * digests
    assert LOW_ALERTS_DESCRIBED <= len(low) <= digests * LOW_ALERTS_DESCRIBED < len(sent)
