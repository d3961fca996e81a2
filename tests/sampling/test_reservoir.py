import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from scalstream.sampling.reservoir import Reservoir
from scalstream.sampling.sampled import IN_A_CAMPAIGN, NewDocuments
from scalstream.sampling.tables import SampleTables
from scalstream.sampling.window import SLICES, Slice
from scalstream.text.document import Document, DocumentColumns

TEXTS = 7


def filled(size, keys_by_slice, batch=7):
    """Documents are numbered from 0, and a number's text is its remainder by TEXTS."""
    tables, slices, first = SampleTables(keep_state=True), {}, 0
    reservoir = Reservoir(size, tables, slices)
    for place, keys in enumerate(keys_by_slice):
        slices[place] = piece = Slice(place, 0, 0, 0)
        for at in range(0, len(keys), batch):
            own = np.array(keys[at : at + batch])
            fitting = reservoir.make_room(piece, own, 1.0)
            if len(numbers := first + at + fitting.nonzero()[0]):
                reservoir.add(piece, numbers, arrivals(numbers, own[fitting]))
        first += len(keys)
    return reservoir, slices, tables


def arrivals(numbers, keys, watches=(3,)):
    documents = DocumentColumns.of([Document(f"id {n % 50}", f"text {n}") for n in numbers])
    cells = numbers[:, None] % 100 + np.array(watches or [0])
    return NewDocuments(
        keys, (numbers % TEXTS).astype(np.uint64), numbers, documents, watches, cells
    )


def test_each_arrival_is_equally_likely_whether_its_slice_is_busy_or_quiet():
    random, sizes = np.random.default_rng(0), [400, 10, 100, 5]
    drawn = np.zeros(sum(sizes))
    for _ in range(400):
        reservoir, _, _ = filled(20 * SLICES, [random.random(size).tolist() for size in sizes], 100)
        drawn[[held.number for held in reservoir.uniform_sample()]] += 1
    by_slice = np.add.reduceat(drawn, np.cumsum([0, *sizes[:-1]]))
    assert drawn.sum() > 400 * 20
    assert stats.chisquare(drawn).pvalue > 0.001
    assert stats.chisquare(by_slice, np.array(sizes) * drawn.mean()).pvalue > 0.001


def test_its_size_is_flat_however_much_arrives():
    for volume in (100, 1000, 20_000):
        keys = np.random.default_rng(0).random((SLICES, volume))
        reservoir, _, tables = filled(500, keys, batch=100)
        assert len(reservoir) == 500
        assert sum(len(table.keys) for table in tables.by_slice.values()) < 1000


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.floats(0, 1, exclude_max=True), unique=True), min_size=1, max_size=4))
def test_the_sample_is_every_arrival_under_one_cutoff(keys_by_slice):
    reservoir, _, _ = filled(3 * SLICES, keys_by_slice)
    cutoff = min(sorted(keys)[3] if len(keys) > 3 else 1 for keys in keys_by_slice)
    expected = [key for keys in keys_by_slice for key in keys if key < cutoff]
    assert sorted(held.key for held in reservoir.uniform_sample()) == sorted(expected)


def test_evicted_and_dropped_documents_are_no_longer_found():
    reservoir, slices, _ = filled(20 * SLICES, np.random.default_rng(0).random((2, 90)).tolist())
    reservoir.release([slices.pop(0).number])
    copies = [(text, held) for text in range(TEXTS) for held in reservoir.copies_of(text)]
    assert len(copies) == len(reservoir) == 20
    assert {held for _, held in copies} == set(reservoir.uniform_sample())
    assert all(held.fingerprint == text for text, held in copies)
    newest = {held.document.id: held for held in reservoir.everything()}
    assert [reservoir.named(f"id {n}") for n in range(50)] == [
        newest.get(f"id {n}") for n in range(50)
    ]


def test_a_selection_outlives_its_documents_and_only_pins_keep_them_stored():
    reservoir, slices, tables = filled(
        20 * SLICES, np.random.default_rng(0).random((2, 90)).tolist()
    )
    stored, frozen = {row[0] for row in tables.unsaved()}, reservoir.uniform_sample().by_key()
    before = list(frozen)
    reservoir.pin([np.sort(frozen.numbers[:5])])
    slices.clear()
    reservoir.release([0, 1])
    assert list(frozen) == before
    assert not len(reservoir)
    assert stored - set(tables.deletions) == set(tables.held().numbers) == set(frozen.numbers[:5])
    reservoir.pin([])
    assert set(tables.deletions) == stored
    assert not tables.by_slice


def test_documents_load_as_they_were_stored_though_the_watches_changed_within_their_slice():
    tables, loaded = SampleTables(keep_state=True), SampleTables(keep_state=True)
    for at, watches in enumerate([(), (3,), (3, 5), (5,)]):
        numbers = 10 * at + np.arange(10)
        new = arrivals(numbers, numbers / 40, watches)
        new.cells[::2] += IN_A_CAMPAIGN
        new.documents.table[1, 3] = {"signal": 0.5}
        tables.add(0, numbers, new)
        for row in reversed(list(tables.unsaved())):
            loaded.load(row)
    loaded.finish_loading()
    for each in (tables, loaded):
        held = list(each.held())
        assert [held[n].cell_for(3) for n in (1, 11, 21, 31)] == [None, 14, 24, None]
        assert [held[n].cell_for(5) for n in (1, 11, 21, 31)] == [None, None, 26, 36]
        assert [d.document.signals for d in held[10:12]] == [None, {"signal": 0.5}]
        assert each.by_slice[0].in_campaign[:40].tolist() == [True, False] * 20
