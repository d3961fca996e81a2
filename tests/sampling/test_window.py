from datetime import timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.sampling.window import SLICES, Slice, Window

HOUR = 3600
SPAN = timedelta(hours=SLICES)


def add(window, times, seen=0, watermark=None):
    """Count a batch as the engine does, and return the slices that expire."""
    times, expired = np.array(times, float), []
    for period, places in window.split(times, seen):
        seen += len(places)
        if not window.has_expired(period):
            part = times[places]
            piece = window.slice_for(period) or Slice(period, part.min(), part.max(), 0)
            piece.latest, piece.last_position = max(piece.latest, part.max()), seen - 1
            piece.documents += len(places)
            window.slices[piece.number] = piece
        expired += window.expire(watermark)
    return expired


@settings(derandomize=True, deadline=None)
@given(st.integers(10, 300), st.lists(st.integers(1, 200), min_size=1, max_size=12))
def test_a_count_holds_its_span_less_at_most_a_slice_however_it_is_batched(span, batches):
    window, whole, seen = Window(span), Window(span), 0
    for size in batches:
        add(window, [0] * size, seen)
        seen += size
        assert min(seen, span - span / SLICES - 1) <= window.documents <= min(seen, span)
    add(whole, [0] * seen)
    assert window.documents == whole.documents


@settings(derandomize=True, deadline=None)
@given(st.integers(10, 5000), st.integers(1, 10**12))
def test_a_slice_ends_exactly_where_the_period_changes(span, seen):
    window = Window(span)
    assert window.ends_a_slice(seen) == (len(list(window.split(np.zeros(2), seen - 1))) == 2)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 2e9), min_size=1, max_size=30))
def test_a_batch_in_any_order_splits_into_whole_periods_oldest_first(times):
    parts = list(Window(SPAN).split(np.array(times), 0))
    periods = [period for period, _ in parts]
    assert periods == sorted(set(periods))
    assert sorted(at for _, places in parts for at in places) == list(range(len(times)))
    assert all(-1e-6 < times[at] / HOUR - period < 1 for period, places in parts for at in places)


def test_a_duration_expires_slice_by_slice_as_the_watermark_moves():
    window = Window(SPAN)
    assert add(window, np.arange(0, SLICES * HOUR, 60), watermark=SLICES * HOUR - 1) == []
    assert window.documents == SLICES * 60
    [oldest] = window.expire(SLICES * HOUR)
    assert (oldest.earliest, oldest.documents) == (0, 60)
    window.expire(100 * HOUR)
    assert (window.documents, window.seconds) == (0, 0)


def test_an_expired_period_never_comes_back():
    window = Window(SPAN)
    add(window, [20 * HOUR], watermark=20 * HOUR)
    add(window, [HOUR, 15 * HOUR], watermark=HOUR)
    assert window.documents == 2
    assert window.is_stale(15, now=30 * HOUR)
    assert not window.is_stale(15, now=20 * HOUR)


def test_a_slow_partition_holds_expiry_back_but_not_for_ever():
    window = Window(SPAN)
    assert add(window, np.arange(2 * SLICES) * HOUR, watermark=0) == []
    add(window, np.arange(2 * SLICES, 100 * SLICES) * HOUR, watermark=0)
    assert len(window.slices) <= 4 * SLICES


def test_slices_outlive_a_change_of_span():
    window = Window(1000)
    add(window, [0] * 1000)
    longer, shorter = (Window(span, list(window.slices.values())) for span in (5000, 500))
    assert (longer.expire(), longer.documents) == ([], 1000)
    assert [piece.last_position for piece in shorter.expire()] == [99, 199, 299, 399, 499]
