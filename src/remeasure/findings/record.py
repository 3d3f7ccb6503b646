"""The record of a run: everything on the scoreboard can be recomputed from it."""

import codecs
import getpass
import json
import os
import re
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from remeasure.errors import BadInput
from remeasure.findings.claims import Era, Kind, Verdict, first_fault
from remeasure.measure.machine import Machine
from remeasure.measure.samples import Evidence, Measurement, StoredModel
from remeasure.programs import cache
from remeasure.servers import catalogue

FORMAT = 1
EXTERNAL_RUNTIME = "yours"  # The runtime of a running server of the user's.
_BETWEEN_SERVERS = " / "  # In the `subject` of a finding about two servers.
_OUR_FORMAT = re.compile(rb'\s*\{\s*"format": *1,')

Model = TypeVar("Model", bound=BaseModel)
Status = Literal["finished", "failed", "interrupted"]
Outcome = Literal["slower", "faster", "same", "inconclusive", "failed"]  # Of `remeasure compare`.


class Release(NamedTuple):
    """A server's flavour and version as it reported them, whatever name it was asked for by."""

    flavour: str
    version: tuple[int, ...]


def subject_of(servers: Iterable[str]) -> str:
    """Return the `subject` that a record stores for one server or a pair. `Finding.servers` reads it back."""
    return _BETWEEN_SERVERS.join(servers)


class ServerFacts(StoredModel):
    name: str
    version: str | None = None
    """As the server reports it. Null if it never started."""
    runtime: str
    package: str | None = None
    """The SHA-256 of the server's package."""
    image: str | None = None
    files: dict[str, str] = Field(default_factory=dict)
    """Each option file's name, and a hash of its options."""
    left_out: list[str] = Field(default_factory=list)
    """Options in those files that were not passed on."""
    refused: list[str] = Field(default_factory=list)
    """The lines of those files that would stop this release, each with what was done about it."""
    changed: list[str] = Field(default_factory=list)
    """Other lines that did not do what they say."""
    overridden: list[str] = Field(default_factory=list)
    """Options of its own that the chapter set too, and so decided."""
    own_build: bool = False
    """Whether it came from a folder of the user's. `package` is then the SHA-256 of its program."""
    settings: dict[str, str] = Field(default_factory=dict)
    """As read back from the server. If the chapter set it up in several ways, as `first, then second`."""
    differs: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """In a comparison of the user's own workload: each variable's value on the base and here, where they differ."""
    not_run: str | None = None
    """Why it could not be had."""

    @property
    def release(self) -> Release:
        """The release that ran. Both of its parts are empty if the server never started."""
        if self.version is None:
            return Release("", ())
        return Release("mariadb" if "MariaDB" in self.version else "mysql", catalogue.version_tuple(self.version))


class ToolFacts(StoredModel):
    name: str
    version: str | None = None
    """Null, like `package`, for one that was found on the PATH."""
    package: str | None = None
    """The SHA-256 of its package."""


class Samples(StoredModel):
    """Where in the record a ratio comes from."""

    measurement: str
    group: int
    numerator: int
    denominator: int
    counter: str | None = None
    """If set, the ratio is of this counter, and not of the times."""
    truth: float = 1
    """A known ratio that the measured one is divided by."""
    error_over: "Samples | None" = None
    """If set, both compare identical arms, and each round gives this one's error over that one's."""
    over: "Samples | None" = None
    """If set, each round's ratio is divided by that one's."""

    def rests_on(self, measurement: str) -> bool:
        return self.measurement == measurement or (self.over is not None and self.over.rests_on(measurement))


class Finding(StoredModel):
    claim: str
    kind: Kind | None = None
    """Null, like `era`, in a comparison of the user's own workload."""
    era: Era | None = None
    subject: str
    """The server, or pair of servers, as typed."""
    verdict: Verdict | Outcome
    evidence: Evidence = "measured"
    published: float | None = None
    threshold: float | None = None
    """What the ratio was held against: the published ratio, the least that counts, or the tolerance."""
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    observed: str | None = None
    """For a fact, what the server did. For a ratio, any note on how it was measured."""
    counts: dict[str, int] | None = None
    """For a fact, the numbers behind it."""
    reason: str | None = None
    """Why it is inconclusive or was not run, and the remedy."""
    samples: Samples | None = None
    same_result: bool | None = None
    same_plan: bool | None = None
    stable_plan: bool | None = None
    """Whether each server kept to one plan in all rounds."""
    weight: float | None = None
    """The share of a slow log's time that statements of this shape took."""

    @model_validator(mode="after")
    def _ratios_are_positive(self) -> Self:
        """Refuse a damaged file when it is read, because ratios are compared and drawn by their logarithms."""
        if any(number is not None and number <= 0 for number in (self.ratio, self.low, self.high)):
            raise ValueError("its ratio, or a bound of that, is not above zero")
        return self

    @property
    def servers(self) -> list[str]:
        """The name of the server or tool that the finding is about, or of both if it compares two."""
        return self.subject.split(_BETWEEN_SERVERS)

    @property
    def key(self) -> tuple[str, str, str]:
        """What makes it the same finding in another run."""
        return self.claim, self.subject, self.evidence

    @property
    def ran(self) -> bool:
        return self.verdict != "not-run"


class Record(StoredModel):
    format: Literal[1] = 1
    id: str
    chapter: str
    profile: str
    parameters: dict[str, Any]
    fingerprint: str
    """Of the chapter's code, claims and option files, and the library's way of measuring."""
    outputs: str | None = None
    """A hash of the executed notebook's outputs, for a run made by `remeasure run`."""
    check: str | None = None
    """The id of the `remeasure check` that made this run, if one did."""
    confirms: str | None = None
    """The id of the run whose changes this one was made to confirm."""
    started: AwareDatetime
    seconds: float = 0
    # Saved like this after every step, so that a killed run's record is already true.
    status: Status = "interrupted"
    error: str | None = "The run has not reached its end."
    bad_input: bool = False
    """Whether it failed because of something that the user supplied."""
    machine: Machine
    servers: list[ServerFacts] = Field(default_factory=list)
    tools: list[ToolFacts] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    """What a reader must know before the findings, such as how a file of data was read."""
    measurements: list[Measurement] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)

    def claims_resting_on(self, measurement: str) -> set[str]:
        """Return the claims that have a finding whose ratio comes from the measurement of this title."""
        return {finding.claim for finding in self.findings if finding.samples and finding.samples.rests_on(measurement)}

    def release_of(self, server: str) -> Release:
        """Return the release that ran under this name. Order servers by it, since a name may say only "latest"."""
        return next((facts.release for facts in self.servers if facts.name == server), Release("", ()))

    def end(self, status: Status, error: str | None = None) -> None:
        self.status, self.error = status, error and anonymous(error)


class Summary(BaseModel):
    """A record without its samples, which is far quicker to read."""

    model_config = ConfigDict(extra="ignore")

    id: str
    chapter: str
    profile: str
    parameters: dict[str, Any]
    fingerprint: str
    check: str | None = None
    started: AwareDatetime
    seconds: float = 0
    status: Status
    error: str | None = None
    machine: Machine
    servers: list[ServerFacts] = Field(default_factory=list)
    tools: list[ToolFacts] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)

    @classmethod
    def of(cls, record: Record) -> "Summary":
        return cls.model_validate(record.model_dump(exclude={"measurements"}))

    @property
    def runtimes(self) -> list[str]:
        return sorted({server.runtime for server in self.servers})


class _Format(BaseModel):
    format: Any = None


def read(path: Path) -> Record:
    return read_as(Record, path)


def read_as(model: type[Model], path: Path) -> Model:
    """Any of the files that remeasure stores."""
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if not _OUR_FORMAT.match(content):
            found = _Format.model_validate_json(content).format
            if isinstance(found, int) and found > FORMAT:
                raise BadInput(f"{path} has format {found}. Upgrade remeasure to read it.")
        return model.model_validate_json(content)
    except ValidationError as error:
        fault = "cannot be read" if error.errors()[0]["type"] == "json_invalid" else "is damaged"
        raise BadInput(f"{path} {fault}: {first_fault(error)}.") from error
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error


def write(stored: BaseModel, path: Path, *, brief: bool = False) -> None:
    """A `brief` file leaves out the keys that are null."""
    write_atomically(path, _layout(stored.model_dump(mode="json", exclude_none=brief)) + "\n")


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def schema() -> str:
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Record.model_json_schema()}
    return json.dumps(described, indent=1) + "\n"


def anonymous(text: str) -> str:
    """A message without the user's folders, account or host."""
    for folder, alias in ((cache.folder(), "(cache)"), (Path.cwd(), "."), (Path.home(), "~")):
        if len(folder.parts) > 1:
            text = re.sub(rf"(?<![\w/]){re.escape(str(folder))}(?![\w-])", alias, text)
    text = re.sub(r"(https?://)[^/\s]+", r"\1(host)", text)
    try:
        account = getpass.getuser()
    except (KeyError, OSError):
        account = ""
    # The common ones give nothing away, and are ordinary words in a server's messages.
    for name in {account, socket.gethostname()} - {"", "root", "user", "mysql", "mariadb", "localhost"}:
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "(name)", text)
    return text


def _layout(value: Any, depth: int = 0) -> str:
    """JSON with a line for each finding, arm and round: small, and still a readable diff."""
    opens = isinstance(value, dict | list) and value and (depth < 2 or _holds_records(value))
    if not opens:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    pad = "\n" + " " * (depth + 1)
    if isinstance(value, list):
        return f"[{pad}{f',{pad}'.join(_layout(item, depth + 1) for item in value)}{pad[:-1]}]"
    entries = (f"{json.dumps(name)}: {_layout(item, depth + 1)}" for name, item in value.items())
    return f"{{{pad}{f',{pad}'.join(entries)}{pad[:-1]}}}"


def _holds_records(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    return any(isinstance(item, list) and _holds_records(item) for item in value.values())
