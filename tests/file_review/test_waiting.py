from unittest.mock import Mock

import pytest

from scalstream.messages import Label, Tab
from scalstream.offline.local_review import serving
from tests.file_review.commands import write_table
from tests.file_review.test_file_review import judge, opened


@pytest.mark.parametrize("reopened", [False, True])
def test_a_finished_review_is_served_for_as_long_as_a_tab_is_open(tmp_path, monkeypatch, reopened):
    def visit(work):
        """What happens between one look at the queue and the next."""
        yield from range(1000 if reopened else 0)
        work.lease("a", 1, None, Tab(id="1"))
        yield from range(1000)
        request = work.correctable()[0].request
        work.submit([Label(request_id=request.id, verdict="skip", reviewer="a")])
        work.lease("a", 0, None, Tab(id="1"))
        yield from range(100)

    with opened(write_table(tmp_path / "posts.csv", [["text"], ["cards"], ["bread"]])) as work:
        judge(work)
        monkeypatch.setattr(serving, "time", Mock(sleep=Mock(side_effect=visit(work))))
        concluded = []
        serving.wait_until_finished(work, lambda: concluded.append(work.labels_given), reopened)
    assert concluded == [2, 3]
