import random
from collections import Counter

from scalstream.store.packed_counts import added, counts_in


def test_counts_add_up_and_their_parts_take_little_more_room_than_one():
    lots, packed, total, appended = random.Random(0), b"", Counter(), 0
    cells = [lots.getrandbits(60) for _ in range(2000)]
    for _ in range(200):
        more = Counter(lots.choices(cells, k=100))
        before, packed = packed, added(packed, more)
        total += more
        appended += packed.startswith(before)
        assert counts_in(packed) == total
        assert len(packed) < 1.5 * len(added(b"", total)) + 2000
    assert appended > 150
