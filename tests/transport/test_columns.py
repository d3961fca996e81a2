import numpy as np

from scalstream.transport.ports import Columns, Received

RECORDS = [
    Received(b"late\0", 5, 3.0, 7, 1, b"key", "a"),
    Received(None, 0, 1.0, 8, 0, None, "b", ("damaged_batch", "why")),
    Received(b"", 0, 1.0, 9),
]


def test_columns_give_back_the_records_that_they_were_made_of():
    columns = Columns.of(RECORDS)
    assert list(columns) == [columns[at] for at in np.arange(3)] == RECORDS
    assert type(columns[0].offset) is int
    assert columns.problems.nonzero()[0].tolist() == [1]
    assert Columns.of(columns) is columns
    assert not Columns.joined([])


def test_columns_are_cut_joined_and_ordered_by_time():
    columns = Columns.of(RECORDS)
    assert list(Columns.joined([columns[:1], columns[1:]]).by_time()) == [*RECORDS[1:], RECORDS[0]]
