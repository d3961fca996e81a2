"""Every verdict in the state file, whether or not the daemon runs."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter

from scalstream.engine.labelling.cases import Case, Opinion
from scalstream.engine.labelling.imports import label_id
from scalstream.engine.watches.registry import Definition
from scalstream.store.database import format_of, read_only
from scalstream.store.reader import must_exist
from scalstream.store.rows import LabelOrigin, LabelRow

# A sender's time zone can put a label's time outside the years that UTC can write.
_EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
_LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


def judged_at(opinion: Opinion) -> datetime:
    return datetime.fromtimestamp(min(max(opinion.judged, _EARLIEST), _LATEST), UTC)


def stored_labels(path: Path, watch: str | None, retired: bool) -> Iterator[LabelRow]:
    """Text by text, each text's in the order they came. `retired` adds earlier definitions'."""
    with read_only(must_exist(path)) as db:
        db.execute("BEGIN")  # one moment of the file, however long this takes
        format_of(db, path)
        query = "SELECT key, body FROM records WHERE kind = ? ORDER BY key"
        as_definition, as_case = TypeAdapter(Definition), TypeAdapter(Case)
        stored = {
            key: as_definition.validate_json(body) for key, body in db.execute(query, ["watch"])
        }
        watches = {
            number: definition.watch
            for number, definition in stored.items()
            if watch in (None, definition.watch.name) and (retired or not definition.retired)
        }
        if watch is not None and not watches:
            raise ValueError(f"no watch is named {watch!r}; --retired includes removed ones")
        origins = {
            (case, label): LabelOrigin.model_validate_json(body)
            for case, label, body in db.execute("SELECT * FROM label_origins")
        }
        for _, body in db.execute(query, ["case"]):
            case = as_case.validate_json(body)
            requests = {request.id: request for request in case.requests}
            for opinion in case.opinions if case.watch in watches else ():
                request = requests.get(opinion.request or "")
                origin = origins.get((case.number, label_id(opinion))) or LabelOrigin(
                    document_id=(request or case).document_id,
                    request_id=opinion.request,
                    watch_revision=request.revision if request else None,
                )
                yield LabelRow(
                    watch=watches[case.watch].name,
                    definition=watches[case.watch].definition,
                    text=case.text,
                    verdict=opinion.verdict,
                    reviewer=opinion.reviewer,
                    judged_at=judged_at(opinion),
                    id=label_id(opinion),
                    **dict(origin),
                )
