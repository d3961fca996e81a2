"""Every verdict in the state file, whether or not the daemon runs."""

import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import from_json

from scalstream.engine.labelling.archived import parse_case
from scalstream.engine.labelling.cases import Opinion
from scalstream.engine.labelling.imports import label_id
from scalstream.engine.watches.registry import Definition
from scalstream.store.archive import every_case
from scalstream.store.database import format_of, read_only
from scalstream.store.reader import must_exist
from scalstream.store.rows import LabelOrigin, LabelRow

# A sender's time zone can put a label's time outside the years that UTC can write.
_EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
_LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()
_READ_AT_ONCE = 2000
_parse_definition = TypeAdapter(Definition).validate_json


def judged_at(opinion: Opinion) -> datetime:
    return datetime.fromtimestamp(min(max(opinion.judged, _EARLIEST), _LATEST), UTC)


def stored_labels(path: Path, watch: str | None, retired: bool) -> Iterator[LabelRow]:
    """Text by text, each text's in the order they came. `retired` adds earlier definitions'."""
    with read_only(must_exist(path)) as db:
        db.execute("BEGIN")  # one moment of the file, however long this takes
        format_of(db, path)
        rows = db.execute("SELECT key, body FROM records WHERE kind = 'watch'")
        stored = {key: _parse_definition(body) for key, body in rows}
        watches = {
            number: definition.watch
            for number, definition in stored.items()
            if watch in (None, definition.watch.name) and (retired or not definition.retired)
        }
        if watch is not None and not watches:
            raise ValueError(f"no watch is named {watch!r}; --retired includes removed ones")
        for number, body in db.execute(f"{every_case(db)} ORDER BY number"):
            case, origins = parse_case(body), _origins(db, number)
            requests = {request.id: request for request in case.requests}
            for opinion in case.opinions if case.watch in watches else ():
                request = requests.get(opinion.request or "")
                origin = origins.get(label_id(opinion)) or LabelOrigin(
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


def archived_verdicts(path: Path, watch: int, relevant: bool, sought: str) -> Iterator[int]:
    """The numbers of the archived cases with this label, of those that `mentions` finds."""
    query = (
        f"SELECT number, {'body' if sought else 'NULL'} FROM archived_cases"
        " WHERE watch = ? AND label = ? AND number > ? ORDER BY number LIMIT ?"
    )
    with read_only(path) as db:
        after = 0
        # In short reads, since a long one would keep `forget` from emptying the log.
        while rows := db.execute(query, (watch, relevant, after, _READ_AT_ONCE)).fetchall():
            after = rows[-1][0]
            for number, body in rows:
                case = body and from_json(body)
                if not case or mentions(case["document_id"], case["text"], sought):
                    yield number


def mentions(document_id: str, text: str, sought: str) -> bool:
    return not sought or sought.casefold() in f"{document_id}\n{text}".casefold()


def _origins(db: sqlite3.Connection, case: int) -> dict[str, LabelOrigin]:
    rows = db.execute("SELECT label, body FROM label_origins WHERE case_number = ?", [case])
    return {label: LabelOrigin.model_validate_json(body) for label, body in rows}
