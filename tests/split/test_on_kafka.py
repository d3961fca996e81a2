"""`coordinate` and `screen` on a real broker."""

import shutil
import time
from collections import Counter
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition

from scalstream.engine.state.records import Record, Records
from scalstream.messages import Label
from scalstream.periods.calendar import LocalTime
from scalstream.periods.reporting import PeriodReporter, ReportRequest
from scalstream.sampling.window import Slice
from scalstream.store.backups import back_up, restore
from scalstream.store.database import read_only
from scalstream.transport.kafka.probe import end_offsets
from scalstream.transport.kafka.split.member import Member
from scripts.soak_split import soak
from tests.daemon.synthetic import QUERIES, documents
from tests.split.site import Site, count_to, send, wait_for

pytestmark = pytest.mark.kafka


def sample_in(state):
    with read_only(state) as db:
        records = Records(map(Record._make, db.execute("SELECT * FROM records")), keep_state=False)
    slices = [(each.documents, each.cutoff) for each in records.table("slice", Slice).values()]
    return sorted(slices), sorted((s.document.id, s.key) for s in records.documents.held())


def wait_for_even_shares(screeners, partitions):
    wait_for(lambda: all(s.status().partitions * len(screeners) == partitions for s in screeners))


def delete_topic(broker, topic):
    with closing(broker.admin()) as admin:
        admin.delete_topics([topic])
        wait_for(lambda: topic not in admin.list_topics())


def final_estimate(view, made):
    """Once a faultless reviewer has answered all requests."""
    relevant = {each.id for each in made if "cards" in each.topics}

    def is_final():
        if requests := view.lease("simulated", 100, None):
            verdicts = {True: "relevant", False: "not_relevant"}
            view.submit(
                [
                    Label(request_id=r.id, verdict=verdicts[r.document_id in relevant])
                    for r in requests
                ]
            )
        (watch,) = view.snapshot().engine.watches
        estimate = watch.stream_estimate
        done = not requests and estimate and estimate.documents == len(made) and estimate.recall
        return done and estimate

    return wait_for(is_final), relevant


@pytest.mark.slow
def test_any_number_of_screeners_keep_the_sample_of_one_process(broker, prefix, tmp_path):
    made, topic, now = documents(3000), f"{prefix}.documents", time.time()
    times = [now - 12000 + 4 * at for at in range(len(made))]
    settings = 'window = "10h"\nreservoir_size = 1000\nestimate_every = "1s"'
    samples = []
    for count in (0, 1, 2, 4):
        given = {"kafka__topics__documents": topic, "kafka__start": "earliest"}
        site = Site(broker, f"{prefix}-{count}", tmp_path / str(count), settings, **given)
        # Keys depend on the topic's name. It starts empty, or one screener would take it all.
        broker.create_topic(topic, 4)
        with site.daemon(coordinating=bool(count)) as view, site.screeners(count) as screeners:
            wait_for_even_shares(screeners, 4)
            send(broker, topic, made, range(4), times)
            count_to(view, len(made))
            estimate, relevant = final_estimate(view, made)
        assert all(each.status().documents == len(made) / count for each in screeners)
        delete_topic(broker, topic)
        samples.append(sample_in(site.config().state))
        alerts = [a["document_id"] for a in site.read("alerts") if a["trigger"] == "score"]
        assert len(alerts) == len(set(alerts)) == view.snapshot().engine.watches[0].alerts["score"]
        # Threads decide which policy meets which batch, so this allows more than an interval does.
        assert estimate.prevalence.value == pytest.approx(len(relevant) / len(made), rel=0.4)
        recall = len(relevant.intersection(alerts)) / len(relevant)
        assert estimate.recall.value == pytest.approx(recall, abs=0.2)
        wanted = ReportRequest(LocalTime.named("UTC", time.time()), "day")
        days = PeriodReporter(site.config().state, site.config()).report(wanted).watches[0].periods
        assert sum(day.documents for day in days) == len(made)
        assert any(day.prevalence for day in days)
    assert len(samples[0][1]) >= 300
    assert all(sample == samples[0] for sample in samples)


@pytest.mark.slow
def test_faults_and_moves_between_the_forms_lose_and_repeat_nothing(broker, prefix, tmp_path):
    tally = soak(broker, tmp_path, rounds=1, seed=0, prefix=prefix)
    assert tally["alerts, each sent once"] > 100


def test_history_dead_letters_and_changes_to_the_topics(broker, prefix, tmp_path):
    made, topic, site = documents(1200), f"{prefix}.documents", Site(broker, prefix, tmp_path)
    broker.create_topic(topic, 1)
    send(broker, topic, made[:300], [0])
    wrong = {"documents__text": "body", "documents__stop_after_rejects": 100}
    with closing(broker.admin()) as admin:
        with site.screeners() as (screener,):
            with site.daemon(**wrong) as view:
                wait_for(lambda: "nearly all documents" in (screener.status().problem or ""))
                assert view.snapshot().engine.documents_seen == 0
            with site.daemon() as view:
                count_to(view, 300)
                assert site.read("alerts") == []
                admin.create_partitions({topic: 2})
                large = b"\xff" * 990_000
                send(broker, topic, [large, *made[300:600]], [1, 0])
                count_to(view, 600)
                assert view.snapshot().dead_letters["documents"] == {"not_utf8": 1}

            # With the coordinator away, Kafka deletes digests that it has not read.
            send(broker, topic, made[600:900], [0])
            wait_for(lambda: screener.status().documents == 900)
            digests = TopicPartition(f"{prefix}.digests", 0)
            admin.delete_records({digests: -1})
        # With the screener away too, it deletes documents.
        send(broker, topic, made[900:1000], [1])
        end = end_offsets(admin, [(topic, 1)], "read_committed")[topic, 1]
        admin.delete_records({TopicPartition(topic, 1): end - 40})
        with site.daemon() as view, site.screeners():
            count_to(view, 940)
            assert view.snapshot().skipped["documents"] == 60
            delete_topic(broker, topic)
            broker.create_topic(topic, 1)
            send(broker, topic, made[1000:], [0])
            count_to(view, 1140)
    assert [letter["size"] for letter in site.read("dead_letters")] == [len(large)]
    alerts = site.read("alerts")
    assert len({alert["id"] for alert in alerts}) == len({a["document_id"] for a in alerts}) > 0


def test_a_rebalance_for_new_partitions_may_end_between_polls(
    broker, prefix, tmp_path, monkeypatch
):
    site = Site(broker, prefix, tmp_path, kafka__consumer__metadata_max_age_ms=200)
    broker.create_topic(topic := f"{prefix}.documents", 1)
    poll, generations = KafkaConsumer.poll, []

    def seldom(consumer, *arguments, **options):
        if consumer.config["group_id"] is None:
            return poll(consumer, *arguments, **options)
        time.sleep(0.2)
        generations.append(consumer.group_metadata().generation_id)
        return poll(consumer, 0)

    with site.daemon(), site.screeners() as screeners, closing(broker.admin()) as admin:
        wait_for_even_shares(screeners, 1)
        with monkeypatch.context() as patch:
            patch.setattr(KafkaConsumer, "poll", seldom)
            wait_for(lambda: generations)
            admin.create_partitions({topic: 2})
            wait_for(lambda: generations[-1] > generations[0])
        wait_for_even_shares(screeners, 2)


def test_a_flood_of_alerts_is_spread_over_transactions(broker, prefix, tmp_path, monkeypatch):
    made, topic, site = documents(300), f"{prefix}.documents", Site(broker, prefix, tmp_path)
    flood = [made[0]._replace(id=f"copy{n}", text=QUERIES["cards"]) for n in range(300)]
    sizes, commit = [], Member.commit

    def counting(member, records, spans):
        sizes.append(len(records))
        return commit(member, records, spans)

    monkeypatch.setattr(Member, "commit", counting)
    monkeypatch.setattr("scalstream.daemon.split.screener._USUAL_LOAD", 50_000)
    broker.create_topic(topic, 2)
    send(broker, topic, made + flood, range(2))
    with site.daemon(kafka__start="earliest") as view, site.screeners():
        count_to(view, 600)
    alerted = Counter(alert["document_id"] for alert in site.read("alerts"))
    assert all(alerted[each.id] == 1 for each in flood)
    assert max(sizes) <= 100


def test_a_second_coordinator_is_refused_unless_it_was_restored(broker, prefix, tmp_path):
    made, topic, site = documents(900), f"{prefix}.documents", Site(broker, prefix, tmp_path)
    broker.create_topic(topic, 2)

    def refusal(**overrides):
        with site.daemon(**overrides) as second:
            return str(second.ended.exception(60))

    with site.screeners() as (screener,), site.daemon() as first:
        wait_for(lambda: screener.status().partitions)
        send(broker, topic, made[:300], range(2))
        count_to(first, 300)
        back_up(site.config().state, tmp_path / "backup.db", replace=False)
        send(broker, topic, made[300:600], range(2))
        count_to(first, 600)
        copied_at = time.time()
        wait_for(lambda: screener.status().policy_time > copied_at)

        stranger = {"secret": "another installation's secret", "state": tmp_path / "other.db"}
        assert "another installation" in refusal(**stranger)
        with site.screeners(**stranger) as (lost,):
            assert "another secret" in str(lost.work_queue.get(timeout=60).error)
        shutil.copy(tmp_path / "backup.db", tmp_path / "copy.db")
        for _ in range(2):
            assert "newer policy" in refusal(state=tmp_path / "copy.db")
        assert not first.ended.done()
        assert not first.snapshot().problems

        restore(tmp_path / "restored.db", tmp_path / "backup.db")
        with site.daemon(state=tmp_path / "restored.db") as second:
            assert "newer policy" in str(first.ended.exception(60))
            send(broker, topic, made[600:], range(2))
            count_to(second, 900)
    assert screener.status().documents == 900
    assert max(Counter(alert["id"] for alert in site.read("alerts")).values()) == 1
