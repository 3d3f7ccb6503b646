"""The tools that stream to S3, from the rows of `env/uploaders.toml`."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError

from remeasure import text_files
from remeasure.book_paths import find_book
from remeasure.chapters.parameters import pick
from remeasure.errors import BadInput, Unavailable
from remeasure.findings.claims import first_fault
from remeasure.programs import tools
from remeasure.programs.tools import Tool
from remeasure.rigs.s3.object_store import Access

# What a tool needs of the user's environment to reach a real endpoint.
_NETWORK = ("https_proxy", "http_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir", "aws_ca_bundle")


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    package: str | None = None
    upload: list[str]
    download: list[str] | None = None
    environment: dict[str, str] = {}
    tuning: list[str] = []
    tuning_files: dict[str, str] = {}


@dataclass(frozen=True)
class Tuning:
    part_mb: int
    threads: int

    def __str__(self) -> str:
        return f"{self.threads} × {self.part_mb} MB"


@dataclass(frozen=True)
class Call:
    command: list[str]
    environment: dict[str, str]


class Uploader:
    """One row's tool. `missing` says why it cannot be had, and is otherwise None."""

    def __init__(self, name: str, row: Row) -> None:
        self.name, self.row = name, row
        self.missing: str | None = None
        self._tool: Tool | None = None
        try:
            self._tool = tools.from_package(name, row.package) if row.package else tools.from_path(name)
        except Unavailable as error:
            self.missing = str(error)

    def __repr__(self) -> str:
        return f"<Uploader {self.name}>"

    def call(self, words: list[str], access: Access, key: str, home: Path, tuning: Tuning | None, *, far: bool) -> Call:
        """It gets an empty home and these keys, so that it finds no credentials of the user's and seeks none."""
        if self._tool is None:
            raise Unavailable(str(self.missing))
        address = urlsplit(access.endpoint)
        values = {"folder": self._tool.folder, "endpoint": access.endpoint, "bucket": access.bucket, "key": key}
        values |= {"scheme": address.scheme, "host": address.netloc, "region": access.region}
        values |= vars(tuning) if tuning else {}
        for name, text in self.row.tuning_files.items() if tuning else ():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(self._filled(text, values))
        tuned = self.row.tuning if tuning else []
        command = [self._filled(one, values) for word in words for one in (tuned if word == "{tuning}" else [word])]

        # Keys may be named in the environment only: a command line is public.
        values["keys"] = ":".join(filter(None, [access.key, access.secret, access.token]))
        environment = {
            **{name: value for name, value in os.environ.items() if far and name.lower() in _NETWORK},
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(home),
            "TMPDIR": str(home),
            "AWS_ACCESS_KEY_ID": access.key,
            "AWS_SECRET_ACCESS_KEY": access.secret,
            **({"AWS_SESSION_TOKEN": access.token} if access.token else {}),
            "AWS_REGION": access.region,
            "AWS_DEFAULT_REGION": access.region,
            "AWS_EC2_METADATA_DISABLED": "true",
            **{name: self._filled(value, values) for name, value in self.row.environment.items()},
        }
        return Call(command, environment)

    def _filled(self, template: str, values: Mapping[str, object]) -> str:
        try:
            return template.format_map(values)
        except (KeyError, ValueError, IndexError) as error:
            raise BadInput(f"env/uploaders.toml, [{self.name}]: {template!r} has no value for {error}.") from None


def rows() -> dict[str, Row]:
    """Every tool of the table, by its name."""
    path = find_book() / "env/uploaders.toml"
    try:
        return {name: Row.model_validate(row) for name, row in tomllib.loads(text_files.read(path, "table")).items()}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: {error}") from error
    except ValidationError as error:
        raise BadInput(f"{path}: {first_fault(error)}") from error


def fetch(names: Iterable[str]) -> dict[str, Uploader]:
    """Each of these by its name, with those that are missing last."""
    known = rows()
    wanted = pick("tool", names, known)
    found = sorted((Uploader(name, known[name]) for name in wanted), key=lambda one: one.missing is not None)
    return {uploader.name: uploader for uploader in found}
