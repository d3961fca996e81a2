"""Models are not stored: a restart fits them again from the stored labels."""

from datetime import timedelta

import pytest

from scalstream.messages import LabelRequest
from tests.engine.rig import CARDS, Rig, of


def test_a_restart_keeps_every_count_request_and_estimate(trained):
    rig = trained.restarted()
    assert rig.engine.status(rig.now) == trained.engine.status(trained.now)
    rig.settle()
    assert not [message for message in rig.messages if isinstance(message, LabelRequest)]
    rig.answer_all()
    status = rig.status("cards")
    assert (status.labels_pending, status.labels_expired) == (0, 0)
    assert status.labels_received == sum(status.labels_requested.values())


def test_the_same_stored_state_gives_the_same_messages_in_any_order_of_records(trained):
    one, other = trained.restarted(), trained.restarted()
    other.records = dict(reversed(other.records.items()))
    other.restart()
    messages = one.stream(500)
    assert {type(message).__name__ for message in messages} == {"Alert", "LabelRequest", "Estimate"}
    assert other.stream(500) == messages
    assert other.records == one.records


def test_a_restart_changes_no_figure_of_an_estimate():
    rig = Rig([CARDS])
    rig.stream(1250)
    again = rig.restarted()
    estimate = rig.estimate("cards")
    assert estimate.recall
    # The trade-off is of arrivals to come, under a model that a restart fits anew.
    assert again.estimate("cards").model_copy(update={"tradeoff": estimate.tradeoff}) == estimate


def test_a_restart_after_every_batch_costs_no_recall_and_repeats_nothing():
    rig = Rig([CARDS])
    for _ in range(10):
        rig.stream(250)
        rig.restart()
    asked = [request.text for request in of(rig.messages, LabelRequest, "cards")]
    assert rig.recall("cards", 1000) > 0.8
    assert len(set(asked)) == len(asked)
    assert len({message.id for message in rig.messages}) == len(rig.messages)


@pytest.mark.parametrize("window", [500, timedelta(hours=2)], ids=["count", "duration"])
def test_the_stored_sample_stays_flat_as_the_window_moves(window):
    rig = Rig([CARDS], window=window, reservoir_size=100)
    for _ in range(8):
        rig.now += 3600
        rig.stream(250)
        rig.restart()
        kinds = [kind for kind, _ in rig.records]
        status = rig.engine.status(rig.now)
        assert 0 < kinds.count("document") == status.reservoir_documents <= 100
        assert kinds.count("tally") == kinds.count("slice") <= 10
        assert status.window_documents == min(rig.sent, 500)
