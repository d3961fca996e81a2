"""What slow work the engine hands out, and when."""

from scalstream.engine.models import cold_start, trainer
from scalstream.engine.models.background import BackgroundJob
from scalstream.engine.screening.arrivals import Arrival
from tests.engine.rig import CARDS, MALWARE, STREAM, Rig


def jobs_run(monkeypatch, kind):
    jobs, run = [], kind.run
    monkeypatch.setattr(kind, "run", lambda job, cache: jobs.append(job) or run(job, cache))
    return jobs


def test_a_search_in_chunks_asks_about_the_same_texts(monkeypatch):
    def asked():
        rig, twice = Rig([CARDS, MALWARE]), STREAM[:500] * 2
        arrivals = [Arrival(each.document, rig.now, at) for at, each in enumerate(twice)]
        rig.engine.ingest(arrivals, rig.now, history=True)
        rig.now += 60
        rig.settle()
        return sorted((request.watch, request.text) for request in rig.unanswered)

    at_once = asked()
    monkeypatch.setattr(cold_start, "_SEARCHED_AT_ONCE", 64)
    jobs = jobs_run(monkeypatch, cold_start.SearchJob)
    assert asked() == at_once != []
    assert max(len(job.documents) for job in jobs) == 64 < sum(len(j.documents) for j in jobs)


def test_with_many_labels_only_new_ones_or_a_whole_window_renew_the_ranker(monkeypatch):
    monkeypatch.setattr(trainer, "_BACKGROUND", 1000)
    monkeypatch.setattr(trainer, "_FEW_LABELS", 10)
    rig = Rig([CARDS], window=1000)
    rig.stream(1000)
    rig.restart()
    rig.settle()
    renewals = jobs_run(monkeypatch, BackgroundJob)
    rig.stream(750, answering=False)
    assert not renewals
    rig.stream(250, answering=False)
    assert len(renewals) == 1
    rig.stream(250, answering=False)
    rig.answer_all()
    assert len(renewals) == 2
