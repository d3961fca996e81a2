import pytest

from scalstream.engine.audits.jobs import AuditJob
from scalstream.engine.estimates.curve_job import CurveJob
from scalstream.engine.host import InlineHost
from scalstream.engine.models.backfill import EncodeJob
from scalstream.engine.models.cold_start import SearchJob
from scalstream.engine.state.failures import FIRST_WAIT_SECONDS, Failures
from scalstream.engine.state.jobs import JobFailed, Jobs
from scalstream.engine.state.records import Records
from scalstream.learning.training import TrainingSet
from scalstream.messages import Alert, Estimate
from tests.engine.rig import CARDS, Rig


@pytest.fixture(autouse=True)
def _host_like_the_daemon(monkeypatch):
    def outcome(job, cache):
        try:
            return job.run(cache)
        except ArithmeticError:
            return JobFailed("ArithmeticError")

    def settle(host, now, watermark=None):
        host.engine.tick(now, watermark)
        cache = {}
        while jobs := host.engine.new_jobs():
            for job in jobs:
                host.engine.finish(job, outcome(job, cache), now)
        return host.engine.drain()

    monkeypatch.setattr(InlineHost, "settle", settle)


@pytest.fixture
def fault(monkeypatch):
    """Breaks a method for some objects. Returns the list of its failures, and the mend."""

    def inject(kind, name, is_hit):
        real, failures, mended = getattr(kind, name), [], []

        def broken(self, *arguments):
            if is_hit(self) and not mended:
                failures.append(self)
                raise ArithmeticError
            return real(self, *arguments)

        monkeypatch.setattr(kind, name, broken)
        return failures, lambda: mended.append(True)

    return inject


def statuses(rig):
    return {watch.name: watch for watch in rig.engine.status(rig.now).watches}


def failing(rig):
    return {name: watch.failing_jobs for name, watch in statuses(rig).items() if watch.failing_jobs}


def wait(rig, seconds):
    rig.now += seconds
    rig.settle()


def precision(rig, messages, watch):
    alerts = [m for m in messages if isinstance(m, Alert) and m.watch == watch]
    assert len(alerts) > 5
    return sum(watch in rig.topics[alert.document_id] for alert in alerts) / len(alerts)


def test_a_failed_refit_keeps_the_model_backs_off_and_outlives_a_restart(fault):
    rig = Rig()
    rig.stream(1500)
    tries, mend = fault(TrainingSet, "fit", lambda own: own.seeds[0].text == CARDS.query)
    sent = rig.stream(1000)
    assert failing(rig) == {"cards": {"refit": 1}}
    assert "refit job has failed once" in statuses(rig)["cards"].notes[0]
    assert min(precision(rig, sent, watch) for watch in ("cards", "malware")) > 0.5

    for seconds, more in ((1, 1), (1, 0), (1, 1), (3, 0), (1, 1)):
        before = len(tries)
        wait(rig, seconds * FIRST_WAIT_SECONDS)
        assert len(tries) == before + more

    rig.restart()
    assert failing(rig)["cards"]["refit"] >= 4
    assert precision(rig, rig.stream(500), "cards") > 0.5
    mend()
    wait(rig, 1800)
    assert not failing(rig)


def test_failed_estimates_and_audits_leave_the_other_watchs_alone(fault):
    rig = Rig(estimate_every="1m")
    rig.stream(1000)
    _, mend_curves = fault(CurveJob, "run", lambda job: job.watch == 1)
    _, mend_audits = fault(
        AuditJob, "run", lambda job: job.chunk and job.seeds[0].text == CARDS.query
    )
    before = len(rig.messages)

    def estimates():
        return {(m.watch, m.kind) for m in rig.messages[before:] if isinstance(m, Estimate)}

    for watch in ("cards", "malware"):
        rig.engine.request_audit(watch, rig.now)
    rig.stream(500)
    assert failing(rig) == {"cards": {"estimate": 1, "audit": 1}}
    assert estimates() == {("malware", "stream"), ("malware", "audit")}
    mend_curves(), mend_audits()
    wait(rig, FIRST_WAIT_SECONDS)
    rig.answer_all()
    assert (len(estimates()), failing(rig)) == (4, {})


def test_a_shared_search_is_run_for_each_watch_alone(fault):
    calls = []
    fault(SearchJob, "run", lambda job: calls.append(job) or len(calls) <= 2)
    rig = Rig()
    rig.stream(250, answering=False)
    assert [len(job.queries) for job in calls] == [2, 1, 1]
    assert failing(rig) == {"cards": {"search": 1}}
    assert "search" not in {k for k, n in statuses(rig)["cards"].labels_requested.items() if n}
    assert statuses(rig)["malware"].labels_requested["search"]
    wait(rig, FIRST_WAIT_SECONDS)
    assert statuses(rig)["cards"].labels_requested["search"]


def test_a_job_for_all_watches_is_run_again_and_one_no_longer_wanted_is_forgotten():
    jobs, job = Jobs(Failures(Records([], keep_state=True))), EncodeJob(None, [])
    jobs.submit(job, lambda *_: None)
    jobs.finish(*jobs.collect(), JobFailed("why"), 0)
    jobs.tick(0)
    assert (jobs.collect(), jobs.with_host, len(jobs.failures.of(7))) == ([], 0, 1)
    jobs.tick(FIRST_WAIT_SECONDS)
    assert jobs.collect() == [job]
    jobs.tick(86400)
    assert not jobs.failures.of(7)
