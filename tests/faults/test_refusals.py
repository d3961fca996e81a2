from contextlib import suppress

import pytest

from scalstream.engine.core import Engine
from scalstream.messages import Label
from scalstream.refusals import RefusedError
from tests.daemon.served import served
from tests.daemon.synthetic import documents
from tests.engine.rig import STREAM, Rig


def test_a_refusal_leaves_no_change_behind():
    rig = Rig()
    rig.send(STREAM[:50])
    good = Label(request_id=rig.unanswered[0].id, verdict="relevant")
    unknown = Label(request_id="unknown", verdict="relevant")
    volunteered = Label(watch="cards", document_id="a", text="a text", verdict="relevant")
    for refused in (
        lambda: rig.engine.label_all([good, unknown], rig.now),
        lambda: rig.engine.import_labels(
            [volunteered, volunteered.model_copy(update={"watch": "other"})], rig.now
        ),
        lambda: rig.engine.request_audit("cards", rig.now),
        lambda: rig.engine.lease("a", 1, rig.now, "other"),
    ):
        with pytest.raises(RefusedError):
            refused()
        changes = rig.engine.drain()
        assert (changes.saved, changes.removed, changes.messages) == ([], [], [])


@pytest.mark.parametrize("bug", [KeyError, ValueError])
def test_a_bug_in_a_call_is_no_refusal_and_commits_nothing(tmp_path, monkeypatch, bug):
    def fail(*arguments):
        raise bug("a bug")

    with suppress(bug), served(tmp_path) as daemon, monkeypatch.context() as patched:
        daemon.send(documents(200))
        request, *_ = daemon.wait_for(lambda: daemon.lease("a")["requests"])
        patched.setattr(Engine, "_apply", fail)  # the verdict is in its case by then
        label = {"request_id": request["id"], "verdict": "relevant", "reviewer": "a"}
        assert daemon.post("labels", labels=[label]).status_code == 503
        assert isinstance(daemon.running.ended.exception(60), bug)
    with served(tmp_path) as daemon:
        assert daemon.get("review/progress", reviewer="a")["answered"] == 0
