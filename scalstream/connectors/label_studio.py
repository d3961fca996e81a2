"""Leases requests as a reviewer would, makes them Label Studio tasks, and returns the verdicts.

It keeps no state on disk. The project's tasks say what was pushed, and each label's id comes from
its annotation, so that the daemon ignores repeats.
"""

import json
import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Protocol

from scalstream.connectors.label_studio_api import LabelStudio, Task, where
from scalstream.messages import Label, LabelRequest

log = logging.getLogger(__name__)

OPEN_TASKS = 50
"""The most that one lease holds. Few, so that the queue can still mix in new requests."""
_LABELS_AT_ONCE = 500
_OVERLAP = timedelta(minutes=1)
"""A change may be committed after one that has a later time."""
_UNANSWERED = where("total_annotations", "equal", 0), where("cancelled_annotations", "equal", 0)


class DaemonApi(Protocol):
    """The daemon's HTTP API, as far as the connector needs it."""

    def post(self, path: str, body: Any) -> Any:
        """Raises KeyError for HTTP's 404, ValueError for another refusal, and OSError."""


class Connector:
    """Keeps one project in step with the queue. After any error, `sync` may be called again."""

    def __init__(
        self, daemon: DaemonApi, studio: LabelStudio, title: str, watch: str | None
    ) -> None:
        self._daemon, self._studio, self._watch = daemon, studio, watch
        self._project = studio.project(title)
        self._user_name = cache(studio.user_name)
        self._collected_until: datetime | None = None
        self._recently_sent: set[str | None] = set()
        self._unfinished_import: int | None = None

    def sync(self) -> tuple[int, int]:
        """Returns the number of labels sent to the daemon, and of tasks made."""
        is_importing = self._is_importing()  # first, so that a finished one's tasks are listed
        # In this order, a task that is answered meanwhile is in at least one of the two lists.
        unanswered = list(self._studio.tasks(self._project, *_UNANSWERED))
        changed, sent = self._collect()
        present = {task["data"].get("request_id") for task in unanswered} | changed
        missing = [request for request in self._lease() if request.id not in present]
        self._delete_doubles(unanswered)
        if is_importing or not missing:
            return sent, 0
        tasks = list(map(_task_data, missing))
        self._unfinished_import = self._studio.add_tasks(self._project, tasks)
        return sent, len(missing)

    def _is_importing(self) -> bool:
        if self._unfinished_import is None:
            return False
        status = self._studio.import_status(self._project, self._unfinished_import)
        if status == "failed":
            details = {"import_id": self._unfinished_import}
            log.warning("Label Studio could not import some tasks; trying again", extra=details)
        elif status != "completed":
            return True
        self._unfinished_import = None
        return False

    def _delete_doubles(self, unanswered: list[Task]) -> None:
        """A restart, or a lost answer, makes us forget an import that is under way."""
        seen = set()
        for task in unanswered:
            request = task["data"].get("request_id")
            if request and request in seen and not task.get("drafts"):
                self._studio.delete_task(task["id"])
            seen.add(request)

    def _collect(self) -> tuple[set[str], int]:
        """Returns the requests whose tasks have changed recently, and the labels sent."""
        newest = self._collected_until
        since = newest and f"{newest - _OVERLAP:%Y-%m-%dT%H:%M:%S.%fZ}"
        conditions = [where("updated_at", "greater", since, "Datetime")] if since else []
        requests, times = set(), []
        labels: list[Label] = []
        for task in self._studio.tasks(self._project, *conditions):
            times.append(datetime.fromisoformat(task["updated_at"]))
            if "request_id" in task["data"]:
                requests.add(task["data"]["request_id"])
                labels += self._labels_of(task)
        fresh = [label for label in labels if label.id not in self._recently_sent]
        for start in range(0, len(fresh), _LABELS_AT_ONCE):
            self._submit(fresh[start : start + _LABELS_AT_ONCE])
        self._recently_sent = {label.id for label in labels}
        self._collected_until = max(times, default=newest)
        return requests, len(fresh)

    def _labels_of(self, task: Task) -> Iterator[Label]:
        for annotation in task["annotations"]:
            user = annotation["completed_by"]
            yield Label(
                # An edited annotation is a new label, which corrects the same reviewer's last.
                id=f"label-studio/{annotation['id']}/{annotation['updated_at']}",
                request_id=task["data"]["request_id"],
                verdict=_verdict(annotation),
                reviewer=None if user is None else self._user_name(user),
                judged_at=annotation["updated_at"],
            )

    def _submit(self, labels: list[Label]) -> None:
        try:
            self._daemon.post("labels", {"labels": labels})
        except KeyError:
            if len(labels) == 1:
                request = {"request_id": labels[0].request_id}
                log.warning("a task's request is unknown to this daemon", extra=request)
            else:
                for label in labels:
                    self._submit([label])

    def _lease(self) -> list[LabelRequest]:
        wanted = {"reviewer": f"label-studio/{self._project}", "count": OPEN_TASKS}
        try:
            lease = self._daemon.post("review/leases", {**wanted, "watch": self._watch})
        except KeyError:
            raise ValueError(f"the daemon has no watch named {self._watch!r}") from None
        return [LabelRequest.model_validate(request) for request in lease["requests"]]


def _task_data(request: LabelRequest) -> dict[str, str]:
    fields = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in request.fields.items()
    )
    shown = {"text": request.text, "guidance": request.guidance, "fields": "\n".join(fields)}
    named = {"watch": request.watch, "document_id": request.document_id, "request_id": request.id}
    # PostgreSQL, where Label Studio may keep its tasks, refuses a NUL in JSON.
    return {name: text.replace("\0", "\ufffd") for name, text in (shown | named).items()}


def _verdict(annotation: dict[str, Any]) -> Any:
    """Cancelled, or without one clear choice, it is a skip."""
    chosen = {
        str(choice).lower().replace(" ", "_")
        for result in annotation["result"] or ()
        if result.get("from_name") == "verdict"
        for choice in result.get("value", {}).get("choices", ())
    }
    is_clear = chosen in ({"relevant"}, {"not_relevant"}) and not annotation["was_cancelled"]
    return chosen.pop() if is_clear else "skip"
