"""The servers that can be had as packages, from `env/servers.toml`."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remeasure.book_paths import find_book
from remeasure.errors import BadInput, unknown


@dataclass(frozen=True)
class Release:
    """A catalogue entry. conda-forge's name a release; Debian's name a series, and the suite that has it."""

    flavour: str
    version: str
    packages: tuple[str, ...]
    suite: str | None = None
    extras: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.flavour}:{self.version}"

    @property
    def lock(self) -> Path:
        return lock_file(f"{self.flavour}-{self.version}")


def lock_file(name: str) -> Path:
    return find_book() / "env/locks" / f"{name}.txt"


def read() -> dict[str, Any]:
    return tomllib.loads((find_book() / "env/servers.toml").read_text(encoding="utf-8"))


def numbers(version: str) -> tuple[int, ...]:
    """`8.0.19-log` as (8, 0, 19), for ordering."""
    found = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def releases() -> list[Release]:
    """MySQL and then MariaDB, oldest first."""
    catalogue = read()
    mysql = [
        Release(
            "mysql",
            version,
            tuple(f"{spec}={version}" if "=" not in spec else spec for spec in group["packages"]),
        )
        for group in catalogue["mysql"]
        for version in group["releases"]
    ]
    mariadb = [
        Release("mariadb", entry["series"], tuple(entry["packages"]), entry["suite"], tuple(entry["extras"]))
        for entry in catalogue["mariadb"]
    ]
    return mysql + mariadb


def find(flavour: str, version: str) -> Release:
    """The release that `flavour:version` names: itself, or the newest of its series."""
    known = releases()
    wanted = [] if version == "latest" else version.split(".")
    for release in reversed(known):
        if release.flavour == flavour and release.version.split(".")[: len(wanted)] == wanted:
            return release
    typed = f"{flavour}:{version}"
    same_flavour = [release for release in known if release.flavour == flavour]
    if not same_flavour or not re.fullmatch(r"\d+(\.\d+)*", version):
        series = (f"{r.flavour}:{'.'.join(r.version.split('.')[:2])}" for r in known)
        raise unknown("server", typed, dict.fromkeys([*series, "mysql:latest"]))
    nearest = min(reversed(same_flavour), key=lambda r: _distance(numbers(r.version), numbers(version)))
    raise BadInput(
        f"There is no server {typed!r} in the catalogue. Did you mean {nearest.name!r}? "
        f"`remeasure server` lists them all, and docker://{typed} names the vendor's image."
    )


def _distance(one: tuple[int, ...], other: tuple[int, ...]) -> list[int]:
    return [abs(a - b) for a, b in zip(one, other, strict=False)]
