"""The part of Label Studio's API that the connector uses."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import httpx

Task = dict[str, Any]

LABEL_CONFIG = """\
<View>
  <Header value="What counts as relevant" size="5"/>
  <Text name="guidance" value="$guidance"/>
  <Header value="Document" size="5"/>
  <Text name="text" value="$text"/>
  <Text name="fields" value="$fields"/>
  <Choices name="verdict" toName="text" choice="single" required="true" showInline="true">
    <Choice value="Relevant" alias="relevant" hotkey="1"/>
    <Choice value="Not relevant" alias="not_relevant" hotkey="2"/>
  </Choices>
</View>
"""


def where(column: str, operator: str, value: object, kind: str = "Number") -> dict[str, object]:
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


class LabelStudio:
    """An HTTP client. Raises OSError if trying again may help, and otherwise ValueError."""

    def __init__(self, url: str, token: str, page_size: int = 100) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError("Label Studio's address should start with https:// or http://")
        if not (token.isascii() and token.isprintable() and token):
            raise ValueError("Label Studio's token should be one line of ASCII")
        self._client, self._page_size = httpx.Client(base_url=url, timeout=60), page_size
        # A personal access token is a JWT, traded for short-lived ones. A legacy one is not.
        self._personal_token = token if token.count(".") == 2 else None
        self._authorization = None if self._personal_token else f"Token {token}"

    def close(self) -> None:
        self._client.close()

    def project(self, title: str) -> int:
        """The id of the project with this title, which is made if there is none."""
        found, page, more = [], 1, True
        while more:
            paging = {"page": page, "page_size": self._page_size}
            listed = self._call("GET", "projects/", params=paging)
            found += [project for project in listed["results"] if project["title"] == title]
            page, more = page + 1, bool(listed["next"])
        if len(found) > 1:
            raise ValueError(f"{len(found)} projects in Label Studio are titled {title!r}")
        if not found:
            # Tasks are served in order, since the queue has mixed them. A skip answers a request.
            settings = {"sampling": "Sequential sampling", "skip_queue": "IGNORE_SKIPPED"}
            body = {"title": title, "label_config": LABEL_CONFIG, **settings}
            found = [self._call("POST", "projects/", json=body)]
        if found[0]["parsed_label_config"].get("verdict", {}).get("type") != "Choices":
            raise ValueError(
                f"the project {title!r} has no Choices named verdict; give a new title, and"
                " the project is made for you"
            )
        return int(found[0]["id"])

    def tasks(self, project: int, *conditions: Mapping[str, object]) -> Iterator[Task]:
        """Those that meet all conditions, with their annotations."""
        last = 0
        while True:
            # Paged by id, since numbered pages shift while people work.
            filters = {"conjunction": "and", "items": [*conditions, where("id", "greater", last)]}
            query = json.dumps({"filters": filters, "ordering": ["tasks:id"]})
            options = {"project": project, "fields": "all", "resolve_uri": "false", "query": query}
            page = self._call("GET", "tasks/", params={**options, "page_size": self._page_size})
            yield from page["tasks"]
            if len(page["tasks"]) >= page["total"] or not page["tasks"]:
                return
            last = page["tasks"][-1]["id"]

    def add_tasks(self, project: int, data: Sequence[Mapping[str, str]]) -> int | None:
        """Enterprise makes them later. Then this returns the id of its import."""
        tasks = [{"data": each} for each in data]
        started = self._call("POST", f"projects/{project}/import", json=tasks).get("import")
        return None if started is None else int(started)

    def import_status(self, project: int, started: int) -> str:
        """One of created, in_progress, completed and failed."""
        return str(self._call("GET", f"projects/{project}/imports/{started}/")["status"])

    def delete_task(self, task: int) -> None:
        self._call("DELETE", f"tasks/{task}/")

    def user_name(self, user: int) -> str:
        return str(self._call("GET", f"users/{user}/")["email"])

    def _call(self, method: str, path: str, **options: Any) -> Any:
        def send() -> httpx.Response:
            headers = {"Authorization": self._authorization or ""}
            return self._client.request(method, f"api/{path}", headers=headers, **options)

        try:
            response = send() if self._authorization else None
            if response is None or (response.status_code == 401 and self._personal_token):
                body = {"refresh": self._personal_token}
                granted = _answer(self._client.post("api/token/refresh/", json=body))
                self._authorization = f"Bearer {granted['access']}"
                response = send()
        except httpx.HTTPError as error:
            raise OSError(f"no answer from Label Studio: {type(error).__name__}") from None
        return _answer(response)


def _answer(response: httpx.Response) -> Any:
    # Never the body, which may quote a document.
    problem = f"Label Studio answered {response.status_code} to {response.request.url.path}"
    if response.is_server_error or response.status_code in (408, 429):
        raise OSError(problem)
    if response.status_code in (401, 403):
        raise ValueError(f"{problem}; check the token")
    if response.status_code == httpx.codes.NO_CONTENT:
        return None
    if not response.is_success or "json" not in response.headers.get("Content-Type", ""):
        raise ValueError(f"{problem}; check its address, and that the project still exists")
    return response.json()
