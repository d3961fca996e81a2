"""A watch's machine judge, as `status` shows it."""

from scalstream.engine.machine.questions import Questions
from scalstream.engine.machine.track_record import TrackRecord
from scalstream.status import MachineStatus


def machine_status(questions: Questions, record: TrackRecord, watch: int) -> MachineStatus:
    counts, measured = record.counts[watch], record.reliability(watch)
    return MachineStatus(
        asked=counts.machine_asked,
        verdicts={"relevant": counts.machine_yes, "not_relevant": counts.machine_no},
        missing=counts.machine_missing,
        pending=len(questions.of(watch).open),
        compared=measured.compared if measured else 0,
        recall=measured.recall if measured else None,
        precision=measured.precision if measured else None,
        false_alarms=measured.false_alarms if measured else None,
    )
