"""Packages from any Debian suite, fetched by a private apt and unpacked without root."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from remeasure import progress
from remeasure.errors import Unavailable
from remeasure.programs import processes

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_LIBRARIES = ("lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu")


@dataclass(frozen=True)
class Deb:
    version: str
    sha256: str


def mirror() -> str:
    """The Debian mirror that this machine uses."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb") and KEYRING.exists()):
        raise Unavailable(
            "Debian's packages need apt-get, dpkg-deb and the debian-archive-keyring package. "
            "Install them, or start a Docker engine to use the vendor's image."
        )
    if chosen := os.environ.get("REMEASURE_DEBIAN_MIRROR"):
        return chosen
    _, listed = processes.run(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
    for address in listed.split():
        # Vendors' own repositories often end in /debian too, but lie deeper.
        if address.rstrip("/").split("/")[3:] == ["debian"] or address.endswith("/mirrors/debian.list/"):
            return address.removesuffix("/")
    raise Unavailable("apt knows no Debian mirror on this machine. Set REMEASURE_DEBIAN_MIRROR to one.")


def unpack(
    title: str, suite: str, with_dependencies: Sequence[str], alone: Sequence[str], root: Path
) -> dict[str, Deb]:
    """Unpack packages into `root`. apt checks each against Debian's signed index."""
    state = root.with_name(".apt")
    environment = _private_apt(state, suite)
    archives = state / "cache/archives"

    def call(step: str, *command: str | Path) -> None:
        progress.report(f"Fetching {title}: {step}")
        status, output = processes.run(command, cwd=archives, env=environment)
        if status != 0:
            causes = [line for line in output.splitlines() if line.startswith("E:")] or [output.strip()]
            raise Unavailable(
                f"Could not fetch {title} from Debian {suite}: {causes[0]} "
                "Check the network and the free disk, or set REMEASURE_DEBIAN_MIRROR."
            )

    call("the package index", "apt-get", "update", "--error-on=any")
    call("downloading", "apt-get", "install", "-y", "-d", "--no-install-recommends", *with_dependencies)
    if alone:
        call("downloading", "apt-get", "download", *alone)
    debs = {}
    files = sorted(archives.glob("*.deb"))
    for done, file in enumerate(files):
        call(f"{done} of {len(files)} packages", "dpkg-deb", "-x", file, root)
        name, version, _ = unquote(file.name).split("_")
        debs[name] = Deb(version, hashlib.sha256(file.read_bytes()).hexdigest())
    shutil.rmtree(state)
    return debs


def write_wrapper(wrapper: Path, root: Path, program: Path) -> None:
    """A script that runs `program` with its own suite's loader and libraries, wherever both are moved."""

    def near(path: Path) -> str:
        return '"${0%/*}"/' + shlex.quote(os.path.relpath(path, wrapper.parent))

    folders = [root / folder for folder in _LIBRARIES if (root / folder).is_dir()]
    loader = next(path for folder in folders if (path := folder / "ld-linux-x86-64.so.2").exists())
    libraries = ":".join(near(folder) for folder in folders)
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec {near(loader)} --library-path {libraries} {near(program)} "$@"\n')
    wrapper.chmod(0o755)


def _private_apt(state: Path, suite: str) -> dict[str, str]:
    """Configure an apt that believes nothing is installed, and touches nothing of the system's."""
    for folder in ("lists/partial", "cache/archives/partial", "none"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [arch=amd64 signed-by={KEYRING}] {mirror()} {suite} main\n")
    settings = {
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state / "cache",
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": state / "none",
        "Dir::Etc::parts": state / "none",
        "Dir::Etc::preferences": state / "none/preferences",
        "Dir::Etc::preferencesparts": state / "none",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
        "APT::Sandbox::User": "root",  # Root's cache is closed to apt's own download user.
        "Debug::NoLocking": "true",
    }
    _, proxies = processes.run(["apt-config", "dump", "Acquire::http", "Acquire::https"])
    lines = [f'{name} "{value}";' for name, value in settings.items()]
    lines += [line for line in proxies.splitlines() if line.startswith("Acquire::")]
    (state / "apt.conf").write_text("\n".join(lines) + "\n")
    return {**os.environ, "APT_CONFIG": str(state / "apt.conf"), "LC_ALL": "C"}
