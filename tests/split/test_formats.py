"""What goes on the private topics, and the chain of reports."""

import os
from dataclasses import replace

import numpy as np
import pytest

from scalstream.config.daemon import Documents
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.policy import KnownTexts
from scalstream.engine.screening.segments import Breakdown
from scalstream.engine.split.screener import Screener
from scalstream.learning.online import OnlineModel
from scalstream.learning.rows import WIDTH
from scalstream.sampling.keys import Secret
from scalstream.store.rows import Cursor, Relay
from scalstream.text.document import Document
from scalstream.transport.kafka.split.chain import Chain
from scalstream.transport.kafka.split.envelope import MOST_CHUNK_BYTES, Envelope, UnreadableError
from scalstream.transport.kafka.split.notices import MANIFEST, Notice, NoticeDecoder, NoticeEncoder
from scalstream.transport.kafka.split.reports import Report, Span, records_of
from scalstream.transport.ports import Batch, Received
from tests.engine.rig import STREAM, Rig
from tests.engine.test_segments import MARKED, WITH_RULES

SECRET = Secret(b"secret")
ENVELOPE = Envelope(SECRET)
START = Cursor(source="documents", offsets={0: 0}, relay=Relay(era="era"))


@pytest.fixture(scope="module")
def policy():
    rig = Rig()
    rig.stream(500)
    return rig.engine.screener_policy("era", rig.now)


def batch_of(pieces, first=0, **changes):
    records = [Received(v, len(v), 0, at, 0, k) for at, (k, v) in enumerate(pieces, first)]
    cursor = Cursor(source="digests", offsets={0: first + len(records)})
    return replace(Batch(records, cursor, None), **changes)


def report(start, end, partition=0, era="era", bulk=0):
    unusable = [Received(os.urandom(bulk), bulk, 1.5, start, partition, b"\xff")] * bool(bulk)
    return Report(era, {("documents", partition): Span(start, end)}, unusable=unusable)


def pieces(*reports):
    return [piece for each in reports for piece in records_of(each, ENVELOPE)]


def test_a_policy_screens_the_same_after_its_journey_however_large(policy):
    random, (first, second) = np.random.default_rng(0), policy.watches
    model = OnlineModel(random.normal(size=WIDTH).astype(np.float32), -1.5)
    known = KnownTexts(np.array([3, 2**64 - 1], np.uint64), np.array([1, -1], np.int8))
    first = first._replace(policy=replace(first.policy, model=model, known=known))
    layout = Documents(format="text", stop_after_rejects=5)
    sent = Notice(START, layout, replace(policy, watches=(first, second)))
    records = NoticeEncoder(ENVELOPE).records(sent)
    assert max(map(len, records.values())) == MOST_CHUNK_BYTES
    assert list(records)[-1] == MANIFEST

    got = NoticeDecoder(ENVELOPE).notice(records)
    assert (got.cursor, got.layout) == (START, layout)
    assert got.policy.watches[0].policy.known.fingerprints.tolist() == [3, 2**64 - 1]
    arrivals = [
        Arrival(Document(each.id, each.text), 0, at) for at, each in enumerate(STREAM[:600])
    ]
    here, there = (Screener(SECRET, 1, {}).screen(arrivals, n.policy, 0) for n in (sent, got))
    assert here[1] == there[1] != []
    assert [list(each.digest.candidates) for each in here[0]] == [
        list(each.digest.candidates) for each in there[0]
    ]

    del records[f"weights/{first.header.number}/1"]
    with pytest.raises(UnreadableError):
        NoticeDecoder(ENVELOPE).notice(records)


def test_a_digest_keeps_text_and_fields_as_they_were(policy):
    fields = {"deep": [{"n": 2**70, "x": 0.1, "none": None}]}
    arrival = Arrival(
        Document("\0é", 'stolen "card" \\ 卡\n😀', fields, {"age": 0.5}, "tag"),
        1.25,
        2**40,
        3,
        "documents#0",
    )
    screened, _ = Screener(SECRET, 4, {}).screen([arrival], policy, 0)
    (got,) = Chain(START, ENVELOPE).follow(batch_of(pieces(Report("era", screened=screened))))
    assert list(got.screened[0].digest.candidates) == list(screened[0].digest.candidates)
    assert got.screened[0].digest.candidates[0].arrival == arrival


def test_segments_are_counted_alike_after_the_journey_of_a_policy_and_of_a_digest(policy):
    only = {"channel": ("chat",)}
    breakdown = Breakdown(("channel",), WITH_RULES.rules, "views", only)
    watch = policy.watches[0]
    watch = watch._replace(policy=replace(watch.policy, breakdown=breakdown, mean_weight=9.0))
    sent = Notice(START, Documents(), replace(policy, watches=(watch,), attribute_paths=["views"]))
    got = NoticeDecoder(ENVELOPE).notice(NoticeEncoder(ENVELOPE).records(sent)).policy
    assert (got.attribute_paths, got.watches[0].policy.breakdown) == (["views"], breakdown)

    arrivals = [Arrival(each.document, 0, at) for at, each in enumerate(MARKED[:50])]
    screened, _ = Screener(SECRET, 1, {}).screen(arrivals, got, 0)
    (there,) = Chain(START, ENVELOPE).follow(batch_of(pieces(Report("era", screened=screened))))
    here, there = (s[0].digest.watches[watch.header.number] for s in (screened, there.screened))
    assert (here.segments, here.weights) == (there.segments, there.weights)
    assert list(there.segments["field channel"]) == ["chat"]
    assert [(p.boost, *p.segments) for p in there.drawn] == [
        (p.boost, *p.segments) for p in here.drawn
    ]
    assert max(pick.boost for pick in there.drawn) > 1


@pytest.mark.parametrize("stop", range(1, 7))
def test_large_reports_among_each_other_are_each_taken_once_across_a_restart(stop):
    large, other, small = (
        report(0, 5, 0, bulk=2_000_000),
        report(0, 7, 1, bulk=10**6),
        report(0, 1, 2),
    )
    (a1, a2, a3), (b1, b2), (c,) = pieces(large), pieces(other), pieces(small)
    topic = [a1, b1, c, a2, b2, a3]
    chain = Chain(START, ENVELOPE)
    taken = chain.follow(batch_of(topic[:stop]))
    stored = Cursor.model_validate_json(chain.cursor.model_dump_json())
    chain, resume = Chain(stored, ENVELOPE), stored.relay.digests.offsets[0]
    taken += chain.follow(batch_of(topic[resume:], resume))
    assert taken == [small, other, large]
    assert (chain.cursor.offsets, chain.cursor.relay.era) == ({0: 5, 1: 7, 2: 1}, "era")


def test_what_is_not_ours_is_passed_over():
    ((key, value),) = pieces(report(0, 9))
    strangers = [
        (None, b"hello"),
        (key, value[:-1] + bytes([value[-1] ^ 1])),
        (key, bytes([value[0] + 1]) + value[1:]),
        *records_of(report(0, 9), Envelope(Secret(b"another"))),
        *pieces(report(0, 9, era="earlier")),
    ]
    chain = Chain(START, ENVELOPE)
    assert chain.follow(batch_of(strangers + pieces(report(0, 4)))) == [report(0, 4)]
    assert chain.cursor.relay.era == "era"


@pytest.mark.parametrize(
    "second",
    [
        batch_of(pieces(report(0, 4), report(4, 8)), 1),
        batch_of(pieces(report(6, 8)), 1),
        batch_of(pieces(report(4, 8)), 5, skipped=4),
        batch_of([], cursor=Cursor(source="digests", epoch=1, offsets={0: 0})),
        batch_of([], 2, damaged=[Received(b"", 0, 0, 1, problem=("damaged_batch", ""))]),
    ],
    ids=["a repeat", "a hole", "expired digests", "a new topic", "a damaged digest"],
)
def test_a_broken_chain_counts_nothing_more_and_starts_a_new_era(second):
    chain = Chain(START, ENVELOPE)
    chain.follow(batch_of(pieces(report(0, 4))))
    assert chain.follow(second) == []
    assert chain.cursor.offsets == {0: 4}
    again = report(4, 8, era=chain.cursor.relay.era)
    assert again.era != "era"
    later = batch_of(pieces(again), second.cursor.offsets[0])
    later = replace(later, cursor=later.cursor.model_copy(update={"epoch": second.cursor.epoch}))
    assert chain.follow(later) == [again]


def test_a_report_whose_end_has_expired_does_not_hold_the_cursor_back():
    chain = Chain(START, ENVELOPE)
    chain.follow(batch_of(pieces(report(0, 4, bulk=10**6))[:1]))
    chain.follow(batch_of([], 9, skipped=8))
    assert chain.cursor.relay.digests.offsets == {0: 9}


def test_offsets_that_come_again_get_new_keys():
    chain = Chain(START, ENVELOPE)
    chain.follow(batch_of(pieces(report(0, 9), Report("era", rewound={("documents", 0): 6}))))
    assert (chain.cursor.offsets, chain.cursor.epoch) == ({0: 6}, 1)
    assert chain.cursor.relay.era != "era"
