"""In the daemon a job's result comes later, and the stream goes on meanwhile."""

from datetime import timedelta

from scalstream.engine.screening.arrivals import Arrival
from scalstream.text.document import Document
from tests.engine.rig import CARDS, STREAM, Rig


def finish(rig, jobs):
    for job in jobs:
        rig.engine.finish(job, job.run({}), rig.now)
    rig.settle()


def test_a_late_estimate_does_not_outlive_its_window():
    rig = Rig([CARDS], window=timedelta(hours=1), estimate_every="1m")
    rig.stream(250)
    rig.restart()
    rig.now += 86400
    rig.engine.tick(rig.now)  # the input has yet to say how far it has come
    jobs = rig.engine.new_jobs()
    rig.settle()
    finish(rig, jobs)
    estimate = rig.status("cards").stream_estimate
    assert (estimate.documents, estimate.prevalence) == (0, None)


def test_estimates_do_not_pile_up_behind_the_worker(monkeypatch):
    monkeypatch.setattr("scalstream.engine.estimates.estimator._MOST_JOBS_BEHIND", 3)
    rig, jobs = Rig([CARDS], window=100), []
    for at, document in enumerate(STREAM[:200]):
        rig.engine.ingest([Arrival(Document(document.id, document.text), rig.now, at)], rig.now)
        jobs += rig.engine.new_jobs()
    assert len(jobs) == 3
    finish(rig, jobs)
    assert rig.estimate("cards").documents_seen == 200
