"""The folder of runs: `NAME/<time>/` holds the executed notebook, the record and the servers' logs."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from remeasure.book_paths import find_book
from remeasure.chapters.chapter import Chapter
from remeasure.errors import BadInput
from remeasure.findings import fingerprints, record
from remeasure.findings.record import Record, Summary
from remeasure.measure import machine
from remeasure.programs import cache
from remeasure.servers import names
from remeasure.servers.config import option_files

# How `remeasure run` tells the notebook's Lab which run it belongs to.
ENVIRONMENT = "REMEASURE_RUN"

STAMP_TIME = "%Y%m%dT%H%M%SZ"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def record_file(self) -> Path:
        return self.folder / "record.json"

    @property
    def notebook(self) -> Path:
        return self.folder / "notebook.ipynb"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def progress_file(self) -> Path:
        return self.logs / "progress.log"

    @property
    def check_file(self) -> Path:
        return self.folder / "check.json"

    def summary(self) -> Summary:
        return record.read_as(Summary, self.record_file)

    def read(self) -> Record:
        return record.read(self.record_file)

    def write(self, kept: Record) -> None:
        record.write(kept, self.record_file)


def new_stamp(now: datetime) -> str:
    """A name that sorts by time."""
    return f"{now:{STAMP_TIME}}-{secrets.token_hex(2)}"


def begin(runs: Path, chapter: Chapter, profile: str, values: Mapping[str, Any], **more: Any) -> Run:
    """A new run's folder, with its first record in it."""
    now = datetime.now(UTC)
    stamp = new_stamp(now)
    run = Run(runs.absolute() / chapter.name / stamp)
    try:
        run.logs.mkdir(parents=True)
    except OSError as error:
        raise BadInput(f"Cannot write runs in {runs}: {error.strerror}. Name another folder with --runs.") from error
    run.write(
        Record(
            id=f"{chapter.name}-{stamp}",
            chapter=chapter.name,
            profile=profile,
            parameters=chapter.redacted(values),
            fingerprint=fingerprints.of(chapter),
            started=now.replace(microsecond=0),
            machine=machine.describe(cache.folder()),
            **more,
        )
    )
    return run


def own_files(chapter: Chapter, run: Record) -> list[str]:
    """The names of the user's data, option files and builds that a run was made from."""
    given = [(chapter.parameters.get(name), value) for name, value in run.parameters.items()]
    found = [
        parameter.recorded_to_argument(value) for parameter, value in given if value and parameter and parameter.is_file
    ]
    mentioned = repr([chapter.code, chapter.defaults("quick"), chapter.profiles])
    for server in run.servers:
        found += [f"the build of {server.name}"] * server.own_build + [server.name] * (
            server.runtime == record.EXTERNAL_RUNTIME
        )
        for name, digest in server.files.items():
            ours = chapter.book / "env/options" / name
            if not (
                name in mentioned and ours.is_file() and names.hash_options(option_files.read_file(ours)) == digest
            ):
                found.append(name)
    return list(dict.fromkeys(found))


def find(typed: str, runs: Path) -> Path:
    """The record that a user means by a run's id, its folder, or the file itself."""
    stamp = re.fullmatch(r"([\w.-]+)-(\d{8}T\d{6}Z-\w+)", typed)
    places = [Path(typed) / "record.json", Path(typed)]
    if stamp:
        places.append(runs / stamp[1] / stamp[2] / "record.json")
    for path in places:
        if os.path.isfile(path):  # noqa: PTH113  (Path's own raises for a name that is too long.)
            return path
    edition = find_book() / "data/reference" / f"{stamp[1]}.json" if stamp else None
    if edition and edition.is_file() and record.read_as(Summary, edition).id == typed:
        return edition
    newest = sorted(runs.glob("*/*/record.json"), key=lambda path: path.parent.name)[-1:]
    example = f" The newest in {runs} is {newest[0].parents[1].name}-{newest[0].parent.name}." if newest else ""
    raise BadInput(f"There is no run {typed!r}. Give a record's id, a run's folder or a record's file.{example}")


def newest_first(runs: Path, chapter: str) -> list[Run]:
    return [Run(path.parent) for path in sorted((runs / chapter).glob("*/record.json"), reverse=True)]
