"""A screener's one working thread: follow the policy, read, screen and commit."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, errors

from scalstream.config.daemon import Documents
from scalstream.daemon.encoding import MOST_RECORDS_AT_ONCE
from scalstream.daemon.intake import DocumentSorter, WrongLayoutError
from scalstream.daemon.split.recent_rows import RecentRows
from scalstream.daemon.threads.events import WorkQueue
from scalstream.daemon.threads.pumps import ServiceThread
from scalstream.encoder import optional_encoder
from scalstream.engine.screening.arrivals import Arrivals, with_embeddings
from scalstream.engine.split.screener import Screener
from scalstream.learning.embeddings import Encoder
from scalstream.sampling.keys import Secret
from scalstream.transport.kafka.cluster import Cluster, are_still
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.patience import patiently
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.kafka.split.envelope import Envelope, UnreadableError
from scalstream.transport.kafka.split.member import Member, Polled
from scalstream.transport.kafka.split.notices import Notice, NoticeDecoder
from scalstream.transport.kafka.split.policies import PolicyFeed
from scalstream.transport.kafka.split.reports import Report, records_of
from scalstream.transport.kafka.split.transactions import ProducerRecord
from scalstream.transport.ports import UnavailableError
from scalstream.web.screener import ScreenerStatus

log = logging.getLogger(__name__)

_SHORTEST_STEP_SECONDS = 0.1
"""Each digest costs the coordinator something, however few documents it tells of."""
_PROBE_SECONDS = 2
_HOLD_SECONDS = 5
_SILENT_SECONDS = 20
_PREVIEW_TEXTS = 2000
_USUAL_LOAD = 10_000_000
"""A transaction's alerts, in characters. One that outlasts its timeout would fail for ever."""
_LOAD_OF_AN_ALERT = 1000
"""Beside its text."""
_NO_POLICY = "there is no policy yet; start `scalstream coordinate`"


class Screening(ServiceThread):
    def __init__(self, cluster: Cluster, secret: Secret, work_queue: WorkQueue) -> None:
        super().__init__("screening", work_queue)
        self._cluster, self._topics = cluster, cluster.config.topics
        self._secret, self._envelope = secret, Envelope(secret)
        self._identity = f"screener.{uuid.uuid4().hex}"
        self._decoder = NoticeDecoder(self._envelope)
        self._receiver = RecordReceiver(cluster.config)
        self._decoded: object = None
        self._notice: Notice | None = None
        self._encoder: Encoder | None = None
        self._refusal: tuple[Documents, str] | None = None
        self._status = ScreenerStatus(problem="connecting")

    def status(self) -> ScreenerStatus:
        """Any thread may ask."""
        status, since = self._status, self.busy_since
        if since and time.monotonic() - since > _SILENT_SECONDS and not status.problem:
            return status._replace(problem="Kafka does not answer")
        return status

    def work(self) -> None:
        while not self.stopping.is_set():
            self.busy_since = time.monotonic()
            try:
                with self._cluster.explained():
                    self._attend()
            except UnavailableError as error:
                self._note(str(error))
                self.stopping.wait(1)

    def _attend(self) -> None:
        self._receiver.check()
        with closing(connect(KafkaAdminClient, self._cluster.options.admin)) as admin:
            try:
                self._cluster.describe(admin, self._topics.policies)
            except errors.UnknownTopicOrPartitionError:
                raise UnavailableError(_NO_POLICY) from None
            with closing(PolicyFeed(self._cluster)) as feed:
                while not self.stopping.is_set():
                    self.busy_since = time.monotonic()
                    try:
                        notice = self._latest(feed)
                        self._partitions_of(admin, notice)
                        with closing(
                            Member(self._cluster, notice, self._identity, self._receiver)
                        ) as member:
                            self._serve(admin, feed, member)
                    except _StandByError as reason:
                        self._note(str(reason))
                        feed.refresh(1)
                        self._cluster.describe(admin, self._topics.policies)

    def _latest(self, feed: PolicyFeed) -> Notice:
        """Raises _StandByError if there is none to screen by."""
        feed.refresh()
        if not feed.records:
            raise _StandByError(_NO_POLICY)
        if feed.installation != self._envelope.installation:
            raise ValueError(
                f"the topic {self._topics.policies} was written under another secret; give this"
                " screener the coordinator's, which `scalstream export-secret` writes"
            )
        if feed.records is not self._decoded:
            try:
                self._notice, self._decoded = self._decoder.notice(feed.records), feed.records
            except UnreadableError as error:
                raise _StandByError(f"the policy cannot be used: {error}") from None
            self._update(policy_time=self._notice.policy.time if self._notice else None)
        if self._notice is None:
            raise _StandByError("`scalstream run` has taken over")
        if self._refusal and self._refusal[0] == self._notice.layout:
            raise _StandByError(self._refusal[1])
        if self._notice.has_registry and not self._receiver.registry:
            raise ValueError("the coordinator has a [kafka.registry] table; give this screener one")
        self._receiver.layout = self._notice.layout
        self._load_encoder(self._notice)
        return self._notice

    def _load_encoder(self, notice: Notice) -> None:
        """The coordinator's, since weights learnt on one model mean nothing on another."""
        setting, name = notice.encoder or (None, None)
        if name != (self._encoder.name if self._encoder else None):
            self._encoder = optional_encoder(setting)
        if self._encoder and self._encoder.name != name:
            raise ValueError(
                f"the encoder {setting} is {self._encoder.name} here, and {name} at the coordinator"
            )

    def _partitions_of(self, admin: Any, notice: Notice) -> int:
        """With the broker down, a poll looks like a quiet topic. This raises."""
        topics = patiently(admin, lambda: self._cluster.find(admin, notice.cursor.by_topic))
        if not are_still(notice.cursor, topics):
            raise _StandByError("the documents' topic was made again; waiting for the coordinator")
        known = notice.cursor.by_topic
        return sum(len(own.partitions | known[name].offsets.keys()) for name, own in topics.items())

    def _serve(self, admin: Any, feed: PolicyFeed, member: Member) -> None:
        """Until the era, the layout or the topics change."""
        first = self._latest(feed)
        rows, screener, probed = RecentRows(first, self._secret), None, 0.0
        sorter = DocumentSorter(first.layout, rows.recall, self._secret)
        while not self.stopping.is_set():
            began = self.busy_since = time.monotonic()
            most = MOST_RECORDS_AT_ONCE if self._encoder else None
            polled = member.poll(most) if member.is_positioned else None
            notice = self._latest(feed)
            if notice.era != member.era or notice.layout != first.layout:
                return
            if sorted(notice.cursor.by_topic) != member.topics:
                return
            if began - probed >= _PROBE_SECONDS or (polled and polled.rewound):
                self._partitions_of(admin, notice)
                probed = began
                self._note(None)
            if polled is None:
                if member.seek_committed(notice.cursor):
                    # Whoever had these partitions before may have known of a later policy.
                    feed.catch_up()
                    partitions = self._partitions_of(admin, notice)
                    screener = Screener(self._secret, partitions, member.spent, member.topics)
                    for _ in rows.catch_up(self._cluster, self._receiver, member.offsets):
                        self.busy_since = time.monotonic()
                        if self.stopping.is_set():
                            return
                    log.info(
                        "joined",
                        extra={"partitions": [f"{t}:{n}" for t, n in sorted(member.offsets)]},
                    )
                self._update(partitions=len(member.offsets))
            elif polled.spans or polled.rewound:
                assert screener
                if awaited := self._screen(polled, notice, member, sorter, screener, rows):
                    self._hold(feed, member, awaited)
                self.stopping.wait(began + _SHORTEST_STEP_SECONDS - time.monotonic())

    def _screen(
        self,
        polled: Polled,
        notice: Notice,
        member: Member,
        sorter: DocumentSorter,
        screener: Screener,
        rows: RecentRows,
    ) -> Callable[[Notice], bool] | None:
        """If only the coordinator can help, returns a test of whether it has."""
        if polled.rewound:
            self._commit(member, Report(notice.era, rewound=polled.rewound), [])
            return lambda later: later.era != notice.era
        try:
            history, live, refused, changes = sorter.sort(
                polled.records, notice.cursor, notice.policy.attribute_paths
            )
        except WrongLayoutError as error:
            self._refusal = notice.layout, str(error)
            raise _StandByError(error) from None
        if live and notice.policy.ranker is None:
            texts = Arrivals.joined([history, live]).documents[:_PREVIEW_TEXTS].texts
            self._commit(member, Report(notice.era, preview=texts), [])
            return lambda later: later.policy.ranker is not None
        live, now = with_embeddings(live, self._encoder), time.time()
        past, _ = screener.screen(history, notice.policy, now, history=True)
        present, alerts = screener.screen(live, notice.policy, now)
        load = sum(_LOAD_OF_AN_ALERT + len(alert.text) for alert in alerts)
        member.limit_polls(max(len(polled.records), 1) * _USUAL_LOAD // max(load, 1))
        if load > 2 * _USUAL_LOAD and len(polled.records) > 1:
            member.reset_position()
            return None
        report = Report(
            notice.era,
            polled.spans,
            past + present,
            [*(record for record, _ in refused), *polled.damaged],
            rows=changes,
        )
        records = [
            ProducerRecord(
                self._topics.alerts, alert.group_id.encode(), alert.model_dump_json().encode()
            )
            for alert in alerts
        ]
        if self._commit(member, report, records):
            rows.note(changes, {partition: span.end for partition, span in polled.spans.items()})
            counts = self._status.alerts + Counter(alert.watch for alert in alerts)
            names = [watch.header.name for watch in notice.policy.watches]
            self._update(
                documents=self._status.documents + len(history) + len(live),
                alerts=Counter({name: counts[name] for name in names}),
            )
        return None

    def _commit(self, member: Member, report: Report, alerts: list[ProducerRecord]) -> bool:
        chunks = records_of(report, self._envelope)
        digests = [ProducerRecord(self._topics.digests, key, value, 0) for key, value in chunks]
        if committed := member.commit(alerts + digests, report.spans):
            size = sum(len(value) for _, value in chunks)
            self._update(digest_bytes=self._status.digest_bytes + size)
        else:
            log.info("gave up a batch, since its partitions have changed hands")
        return committed

    def _hold(self, feed: PolicyFeed, member: Member, awaited: Callable[[Notice], bool]) -> None:
        """Then the same records come again."""
        member.reset_position()
        deadline = time.monotonic() + _HOLD_SECONDS
        while not awaited(self._latest(feed)) and not self.stopping.is_set():
            if time.monotonic() > deadline:
                raise _StandByError("waiting for the coordinator")
            feed.refresh(0.2)

    def _note(self, problem: str | None) -> None:
        if problem and problem != self._status.problem:
            log.error("not working", extra={"part": self.name, "problem": problem})
        elif self._status.problem and not problem:
            log.info("working", extra={"part": self.name})
        self._update(problem=problem, partitions=0 if problem else self._status.partitions)

    def _update(self, **changes: Any) -> None:
        self._status = self._status._replace(**changes)


class _StandByError(Exception):
    """The screener leaves the group, and watches the policies for a change."""
