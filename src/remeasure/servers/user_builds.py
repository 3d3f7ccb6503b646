"""A folder of the user's that holds a server: an unpacked tarball, or an installed build."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from remeasure.errors import BadInput, Unavailable
from remeasure.programs import processes
from remeasure.servers import catalogue, flavours
from remeasure.servers.flavours import Flavour, Layout

_SERVERS = [f"{place}/{name}" for name in ("mariadbd", "mysqld") for place in ("bin", "sbin", "libexec")]
_INSTALLER = "mariadb-install-db"
_OLDEST = {"mysql": "5.7", "mariadb": "10.5"}


@dataclass(frozen=True)
class OwnBuild:
    folder: Path
    flavour: Flavour
    version: str
    sha256: str  # Of the server's program.
    programs: tuple[tuple[str, str], ...]

    def layout(self, seen_as: str) -> Layout:
        return replace(Layout.of(self.folder, seen_as), programs=self.programs)


def find_server(folder: Path, typed: str) -> str:
    for place in _SERVERS:
        if os.access(folder / place, os.X_OK) and (folder / place).is_file():
            return place
    raise BadInput(
        f"{typed} has no bin/mysqld or bin/mariadbd that can be run. "
        "Name the top of an unpacked tarball, or the folder that `make install` filled."
    )


def examine(folder: Path) -> OwnBuild:
    server = find_server(folder, folder.name)
    try:
        _, said = processes.run([folder / server, "--no-defaults", "--version"], env={"PATH": os.defpath})
    except OSError as error:
        said = f"{error.strerror}. Was it built for this machine?"
    if (found := flavours.identify(said)) is None:
        cause = said.strip().rpartition("\n")[2].replace(f"{folder}/", "") or "it printed no version"
        raise Unavailable(f"The server in {folder.name} does not run here: {cause}")
    flavour, version = found
    if catalogue.numbers(version) < catalogue.numbers(oldest := _OLDEST[flavour.name]):
        raise BadInput(f"{folder.name} holds {flavour.title} {version}. The oldest that can be started is {oldest}.")
    programs = {flavour.server: server}
    if (folder / "scripts" / _INSTALLER).exists():
        programs[_INSTALLER] = f"scripts/{_INSTALLER}"
    with (folder / server).open("rb") as file:
        return OwnBuild(folder, flavour, version, hashlib.file_digest(file, "sha256").hexdigest(), (*programs.items(),))
