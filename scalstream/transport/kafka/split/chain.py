"""Lets through the reports that each begin where the last one ended, so that none counts twice."""

import logging
import secrets

from scalstream.store.rows import Cursor, Relay
from scalstream.transport.kafka.split.envelope import Envelope, UnreadableError
from scalstream.transport.kafka.split.reports import Assembler, Report
from scalstream.transport.ports import Batch, Received

log = logging.getLogger(__name__)


def in_a_new_era(cursor: Cursor, relay: Relay | None) -> Cursor:
    era = secrets.token_hex(8)
    relay = relay.model_copy(update={"era": era}) if relay else Relay(era=era)
    return cursor.model_copy(update={"relay": relay})


class Chain:
    """Owns `cursor`, the end of what is counted. A gap starts a new era, to reread from there."""

    def __init__(self, cursor: Cursor, envelope: Envelope) -> None:
        self.cursor, self._envelope, self._assembler = cursor, envelope, Assembler(envelope)

    @property
    def _relay(self) -> Relay:
        assert self.cursor.relay
        return self.cursor.relay

    def follow(self, batch: Batch) -> list[Report]:
        before, taken = self._relay.digests, self._relay.taken
        is_damaged = any(not each.partition and each.offset >= taken for each in batch.damaged)
        if before and (batch.skipped or is_damaged or batch.cursor.epoch != before.epoch):
            self._go_back("digests were lost")
            # A report that can never be finished would hold the cursor at its first piece.
            self._assembler = Assembler(self._envelope)
            taken = 0 if batch.cursor.epoch != before.epoch else taken
        records = sorted((r for r in batch.records if not r.partition), key=lambda r: r.offset)
        reports = [
            report
            for record in records
            if (report := self._assemble(record)) and record.offset >= taken and self._links(report)
        ]
        for record in batch.damaged:
            details = {"offset": record.offset, "problem": record.problem}
            log.warning("passed over a digest", extra=details)
            self._assembler = Assembler(self._envelope)  # a report may have lost its end there
        reached, unfinished = batch.cursor.offsets.get(0, 0), self._assembler.oldest_offset
        offsets = batch.cursor.offsets | {0: reached if unfinished is None else unfinished}
        digests = batch.cursor.model_copy(update={"offsets": offsets})
        relay = Relay(era=self._relay.era, digests=digests, taken=max(taken, reached))
        self.cursor = self.cursor.model_copy(update={"relay": relay})
        return reports

    def _assemble(self, record: Received) -> Report | None:
        try:
            return self._assembler.add(record)
        except UnreadableError as error:
            log.warning("passed over a digest", extra={"offset": record.offset, "problem": error})
            return None

    def _links(self, report: Report) -> bool:
        cursor = self.cursor
        if report.era != self._relay.era:
            return False
        counted = cursor.by_partition
        if any(
            topic not in cursor.by_topic for topic, _ in (*report.spans, *report.rewound)
        ) or any(
            span.start != counted.get(partition, 0) for partition, span in report.spans.items()
        ):
            self._go_back("a digest does not begin where the last one ended")
            return False
        ends = {partition: span.end for partition, span in report.spans.items()}
        self.cursor = cursor.moved(ends).moved(report.rewound, new_epoch=True)
        if report.rewound:
            self._go_back("the broker lost records that were read")
        return True

    def _go_back(self, cause: str) -> None:
        log.error("screeners go back to the last counted documents", extra={"cause": cause})
        self.cursor = in_a_new_era(self.cursor, self._relay)
