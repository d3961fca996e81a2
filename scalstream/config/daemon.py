"""The daemon's settings: the engine's, plus where records come from and where messages go."""

from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from scalstream.config.credentials import OAuth, Registry
from scalstream.config.engine import Duration, Section, Settings, Watch, attribute_paths
from scalstream.config.machine import MachineSettings
from scalstream.config.notifications import Notifications, PublicUrl
from scalstream.config.problems import describe
from scalstream.config.sign_in import Role as Role
from scalstream.config.sign_in import SignIn
from scalstream.config.topic_names import (
    SEVERAL,
    TOPIC_FIELD,
    TopicName,
    TopicPattern,
    TopicPatterns,
    matches,
    source_name,
)
from scalstream.config.values import (
    STANDARD_INPUT,
    EncoderName,
    Location,
    SecretSetting,
    Strings,
    is_loopback,
)
from scalstream.refusals import RefusedError

# A label request holds a document and the guidance, and must fit one Kafka message.
MOST_GUIDANCE_CHARACTERS = 20_000
MOST_SIGNALS = 32
MOST_ALERTS = 200_000
_LARGEST_NUMBER = 10**12

_PATHS = {"text", "each", "id", "signals"}
_FOR_ALL_TOPICS = {"by_topic", "remember_rows"}


def check_limits(watch: Watch) -> None:
    if max(watch.max_alerts_per_day or 0, watch.definition) > _LARGEST_NUMBER:
        raise RefusedError(f"{watch.name!r} has a number over {_LARGEST_NUMBER:,}")
    if len(watch.guidance or watch.query) > MOST_GUIDANCE_CHARACTERS:
        raise RefusedError(
            f"{watch.name!r} has over {MOST_GUIDANCE_CHARACTERS:,} characters of guidance"
        )


class Documents(Section):
    """How to read a record. A path is a field's name, with dots for nesting: "post.body"."""

    format: Literal["json", "text"] = "json"
    """With "text", the whole record is the document."""
    text: Strings = Field(default=("text",), min_length=1)
    """The path to the text, or several paths, whose texts are joined."""
    each: str | None = Field(default=None, min_length=1)
    """The path to a list of documents in one record. The other paths then start at each of them."""
    html: bool = False
    """The text is HTML, and only its words count."""
    id: str = "id"
    """The path to the document's name. Without one it is topic, partition and offset."""
    id_from_key: bool = False
    """Take the name from the Kafka key instead."""
    pass_on: Strings = ()
    """Paths to copy into the `fields` of alerts and label requests."""
    signals: Strings = Field(default=(), max_length=MOST_SIGNALS)
    """Paths to numbers for the ranker, such as another classifier's score. They may be missing."""
    stop_after_rejects: int = Field(default=1000, ge=0)
    """Stop reading after so many dead letters, less nine for each usable document. 0 is never."""
    changes: bool = False
    """The records are changes to rows, as from Debezium. Only a new text is a new document."""
    erase_deleted: bool = False
    """With `changes`: a delete or a tombstone erases the row's documents, as `forget` does."""
    remember_rows: int = Field(default=1_000_000, ge=1, le=100_000_000)
    """With `changes`: for how many rows a hash of the last text is kept."""
    by_topic: dict[TopicPattern, dict[str, Any]] = Field(default={})
    """Any of the above for one topic or pattern, as in `[documents.by_topic."chat.*"]`."""

    def of_topic(self, topic: str) -> "Documents":
        """By the table of its own name, or else the first whose pattern it matches."""
        fitting = [pattern for pattern in self.by_topic if matches(topic, pattern)]
        return self._with(topic if topic in fitting else fitting[0]) if fitting else self

    @property
    def variants(self) -> list["Documents"]:
        """These settings, and those of each table in `by_topic`."""
        return [self, *map(self._with, self.by_topic)]

    def _with(self, pattern: str) -> "Documents":
        own, left_out = self.by_topic[pattern], {"by_topic"}
        if own.get("format") == "text":
            left_out |= _PATHS | {"pass_on", "changes", "erase_deleted"}
            own = {"pass_on": [path for path in self.pass_on if path == TOPIC_FIELD]} | own
        if own.get("changes") is False:
            left_out.add("erase_deleted")
        return Documents.model_validate(self.model_dump(exclude_unset=True, exclude=left_out) | own)

    @model_validator(mode="after")
    def _topics_are_valid(self) -> Self:
        for pattern, own in self.by_topic.items():
            table = f'by_topic."{pattern}"'
            if shared := own.keys() & _FOR_ALL_TOPICS:
                raise ValueError(f"{table}: {min(shared)} holds for all topics")
            if any(isinstance(value, dict) for value in own.values()):
                raise ValueError('put a name with dots in quotes: [documents.by_topic."a.b"]')
            try:
                self._with(pattern)
            except ValidationError as error:
                known = list(Documents.model_fields)
                raise ValueError(f"{table}: {describe(error, known)}") from None
        return self

    @model_validator(mode="after")
    def _changes_are_rows(self) -> Self:
        if self.changes and (self.each or self.format == "text"):
            raise ValueError('changes are one row each, so they rule out each and format = "text"')
        if self.erase_deleted and not self.changes:
            raise ValueError("erase_deleted needs changes = true")
        return self

    @model_validator(mode="after")
    def _paths_need_json(self) -> Self:
        if self.format == "text" and self.each:
            raise ValueError('each is a path, and needs format = "json"')
        paths = self.model_fields_set & _PATHS - {"each"} or set(self.pass_on) - {TOPIC_FIELD}
        if self.format == "text" and paths:
            raise ValueError('text, id, pass_on and signals are paths, and need format = "json"')
        return self


class Topics(Section):
    """The topics that are read and written."""

    documents: TopicPatterns
    """Your stream: a topic, a pattern with `*` or `?`, or a list of those. It is never created."""
    labels: TopicName = "scalstream.labels"
    """Where reviewers' verdicts are read from."""
    alerts: TopicName = "scalstream.alerts"
    """Where alerts go."""
    label_requests: TopicName = "scalstream.label-requests"
    """Where documents for reviewers go."""
    machine_requests: TopicName | None = None
    """Where documents for a machine judge go, with `machine.publish`."""
    estimates: TopicName = "scalstream.estimates"
    """Where estimates go."""
    events: TopicName | None = None
    """Where events go, such as "scalstream.events". Without it they are only logged and counted."""
    dead_letters: TopicName = "scalstream.dead-letters"
    """Where unusable documents and labels go."""
    policies: TopicName = "scalstream.policies"
    """From `coordinate` to `screen`, in a private format. `run` does not need it."""
    digests: TopicName = "scalstream.digests"
    """From `screen` to `coordinate`, likewise."""

    @property
    def wanted(self) -> tuple[str, ...]:
        """The names and patterns of the documents' topics."""
        return (self.documents,) if isinstance(self.documents, str) else self.documents

    @property
    def source(self) -> str:
        """The name under which the place in the documents is kept."""
        return source_name(self.wanted)

    def by_purpose(self, split: bool = False) -> dict[str, str]:
        """Our own topics: those of `run` or, with `split`, of `coordinate`."""
        unused = {"documents"} if split else {"documents", "policies", "digests"}
        return self.model_dump(exclude=unused, exclude_none=True)

    @model_validator(mode="after")
    def _no_loop(self) -> Self:
        names = [*self.wanted, *self.by_purpose(split=True).values()]
        for name in (*self.wanted, self.labels, self.policies, self.digests):
            if names.count(name) > 1:
                raise ValueError(f"{name} is read, so it cannot serve a second purpose")
        return self


class Kafka(Section):
    """Read from and write to Kafka. Give this table or `files`."""

    bootstrap_servers: Strings = Field(default=("localhost:9092",), min_length=1)
    """One or more `host:port`."""
    topics: Topics
    start: Literal["history", "earliest", "latest"] = "history"
    """On a first start: learn from one past window without alerting, alert on all, or skip all."""
    group: str = Field(default="scalstream", min_length=1)
    """The consumer group of `screen`. In `run` it only shows our lag to Kafka's tools."""
    create_topics: bool = True
    """Create missing topics, other than `documents`, with the broker's defaults."""
    client: dict[str, Any] = Field(default={}, repr=False)
    """kafka-python settings for every connection, such as `security_protocol`."""
    consumer: dict[str, Any] = Field(default={}, repr=False)
    """kafka-python settings for `KafkaConsumer` alone."""
    producer: dict[str, Any] = Field(default={}, repr=False)
    """kafka-python settings for `KafkaProducer` alone."""
    oauth: OAuth | None = None
    registry: Registry | None = None

    @field_validator("bootstrap_servers")
    @classmethod
    def _split_at_commas(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        servers = tuple(server.strip() for listed in servers for server in listed.split(","))
        if not all(servers) or any("/" in server or "@" in server for server in servers):
            raise ValueError('expected host:port, such as "localhost:9092"')
        return servers

    @field_validator("client", "consumer", "producer")
    @classmethod
    def _find_secrets_and_files(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        options = dict(given)
        for name, value in given.items():
            if isinstance(value, dict) and not value.keys() & SecretSetting.model_fields.keys():
                raise ValueError(f"{name}: write underscores for dots, as in security_protocol")
            if isinstance(value, dict) or name.endswith("password"):
                options[name] = SecretSetting.model_validate(value, context=info.context)
            elif name.startswith("ssl_") and name.endswith("file") and info.context:
                options[name] = str(info.context["folder"] / str(value))
        return options


class Files(Section):
    """Read from and write to files, one record a line. Give this table or `kafka`."""

    documents: Location
    """JSON Lines, JSON, CSV, TSV or xlsx, plain or compressed. Or "-" for standard input."""
    labels: Location = Field(default=Path("labels.jsonl"), validate_default=True)
    """Where reviewers' verdicts are read from. It need not exist yet."""
    output: Location = Field(default=Path("out"), validate_default=True)
    """The folder for the files of messages."""
    encoding: str = "utf-8"
    """That of `documents`, such as "windows-1252". A byte-order mark overrules it."""
    sheet: str | None = None
    """The sheet, if `documents` is a workbook in which several have text."""
    follow: bool = False
    """Keep running, and read both files as they grow. Otherwise end with the documents."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.documents == self.labels or self.output == STANDARD_INPUT:
            raise ValueError("documents and labels must differ, and output must be a folder")
        return self


class Token(Section):
    """A bearer token for HTTP."""

    role: Role
    """A reviewer labels; a viewer reads; an analyst also acts in the inbox; an admin does all."""
    token: SecretSetting
    """At least 16 characters."""


class Http(Section):
    """Pages, metrics, health checks and the API."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a token or `sign_in`."""
    port: int = Field(default=9746, ge=0, le=65535)
    """0 picks a free one, which `scalstream status` shows."""
    public_url: PublicUrl | None = None
    """Where people reach the pages, such as "https://example.org/scalstream". For links."""
    tokens: tuple[Token, ...] = ()
    sign_in: SignIn | None = None

    @property
    def is_open(self) -> bool:
        """Any local program is an admin."""
        return not self.tokens and self.sign_in is None

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> Self:
        if self.is_open and not is_loopback(self.host):
            raise ValueError("listening beyond loopback needs [[http.tokens]] or [http.sign_in]")
        return self


class Log(Section):
    """Logs go to standard error."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level shown."""
    format: Literal["auto", "json", "text"] = "auto"
    """With "auto", text on a terminal and JSON elsewhere."""


class Config(Settings):
    """A whole config file."""

    state: Location = Field(default=Path("scalstream.db"), validate_default=True)
    """The SQLite file that holds everything learned. Keep it on a local disk."""
    secret: SecretSetting | None = None
    """The key for sampling, of 16 characters or more. By default random, and kept in `state`."""
    keep_estimates: Duration = timedelta(days=90)
    """How long the stream's past estimates stay available. Audits always do."""
    keep_periods: Duration = timedelta(days=730)
    """How far back reports and the sample's export reach."""
    keep_alerts: Duration | None = None
    """How long alerts stay in the inbox. By default as long as `keep_estimates`."""
    most_alerts: int = Field(default=MOST_ALERTS, ge=1000, le=10_000_000)
    """The most alerts in the inbox. The oldest low-priority ones go first."""
    keep_text: Duration | None = None
    """Erase alerts, dead letters, labelled texts and verdicts at this age. By default never."""
    encoder: EncoderName = None
    """The sentence encoder: "default", "multilingual", a hub's model or a folder. Or "none"."""
    documents: Documents = Documents()
    kafka: Kafka | None = None
    files: Files | None = None
    http: Http = Http()
    notifications: Notifications = Notifications()
    machine: MachineSettings | None = None
    log: Log = Log()

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if (self.kafka is None) == (self.files is None):
            raise ValueError("give either a [kafka] table or a [files] table")
        if not self.watches:
            raise ValueError("give at least one [[watches]] table, with a name and a query")
        for watch in self.watches:
            check_limits(watch)
        publishes = self.machine is not None and self.machine.publish
        if publishes and self.kafka and not self.kafka.topics.machine_requests:
            raise ValueError("machine.publish needs kafka.topics.machine_requests")
        paths = [path for path in attribute_paths(self, self.watches) if path != TOPIC_FIELD]
        if self.files and self.documents.by_topic:
            raise ValueError("documents.by_topic needs a [kafka] table")
        if paths and all(each.format == "text" for each in self.documents.variants):
            raise ValueError(f'{paths[0]!r} is a path, and needs documents.format = "json"')
        return self

    @property
    def reads_several_topics(self) -> bool:
        return self.kafka is not None and self.kafka.topics.source == SEVERAL

    @property
    def settings(self) -> Settings:
        """The engine's part alone, so that no secret can reach its state or its jobs."""
        values = {name: getattr(self, name) for name in Settings.model_fields}
        values["machine"] = self.machine and self.machine.for_the_engine
        return Settings.model_construct(**values)
