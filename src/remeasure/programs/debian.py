"""Fetch packages from any Debian suite with a private apt configuration, and unpack them without root."""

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

_LIBRARY_FOLDERS = ("lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu")


@dataclass(frozen=True)
class Deb:
    """The version and checksum of a package that was unpacked."""

    version: str
    sha256: str


def mirror() -> str:
    """Return the URL of this machine's Debian mirror. Raise `Unavailable` if it has none, or lacks Debian's tools."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb") and KEYRING.exists()):
        raise Unavailable(
            "Debian's packages need apt-get, dpkg-deb and the debian-archive-keyring package. "
            "Install them, or start a Docker engine to use the vendor's image."
        )
    if override := os.environ.get("REMEASURE_DEBIAN_MIRROR"):
        return override
    _, output = processes.run(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
    for address in output.split():
        # Vendors' own repositories often end in /debian too, but their paths have more components.
        if address.rstrip("/").split("/")[3:] == ["debian"] or address.endswith("/mirrors/debian.list/"):
            return address.removesuffix("/")
    raise Unavailable("apt knows no Debian mirror on this machine. Set REMEASURE_DEBIAN_MIRROR to one.")


def unpack(
    title: str, suite: str, with_dependencies: Sequence[str], alone: Sequence[str], root: Path
) -> dict[str, Deb]:
    """Download packages, unpack them into `root`, and return what was unpacked by package name.

    The packages in `alone` are fetched without their dependencies. apt checks every package against Debian's
    signed index. `title` names the download in messages.
    """
    state = root.with_name(".apt")
    environment = _configure_private_apt(state, suite)
    archives = state / "cache/archives"

    def run_step(step: str, *command: str | Path) -> None:
        progress.report(f"Fetching {title}: {step}")
        status, output = processes.run(command, cwd=archives, env=environment)
        if status != 0:
            causes = [line for line in output.splitlines() if line.startswith("E:")] or [output.strip()]
            raise Unavailable(
                f"Could not fetch {title} from Debian {suite}: {causes[0]} "
                "Check the network and the free disk, or set REMEASURE_DEBIAN_MIRROR."
            )

    run_step("the package index", "apt-get", "update", "--error-on=any")
    run_step("downloading", "apt-get", "install", "-y", "-d", "--no-install-recommends", *with_dependencies)
    if alone:
        run_step("downloading", "apt-get", "download", *alone)
    debs = {}
    files = sorted(archives.glob("*.deb"))
    for done, file in enumerate(files):
        run_step(f"{done} of {len(files)} packages", "dpkg-deb", "-x", file, root)
        name, version, _ = unquote(file.name).split("_")
        debs[name] = Deb(version, hashlib.sha256(file.read_bytes()).hexdigest())
    shutil.rmtree(state)
    return debs


def write_wrapper(wrapper: Path, root: Path, program: Path) -> None:
    """Write a shell script that runs `program` with the dynamic loader and libraries unpacked in `root`.

    The script uses paths relative to itself, so it still works when it is moved together with `root`.
    """

    def relative(path: Path) -> str:
        return '"${0%/*}"/' + shlex.quote(os.path.relpath(path, wrapper.parent))

    folders = [root / folder for folder in _LIBRARY_FOLDERS if (root / folder).is_dir()]
    loader = next(path for folder in folders if (path := folder / "ld-linux-x86-64.so.2").exists())
    libraries = ":".join(relative(folder) for folder in folders)
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec {relative(loader)} --library-path {libraries} {relative(program)} "$@"\n')
    wrapper.chmod(0o755)


def _configure_private_apt(state: Path, suite: str) -> dict[str, str]:
    """Write an apt configuration in `state`, and return the environment that makes apt use it.

    With it, apt believes that no package is installed, and touches none of the system's state.
    """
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
        "APT::Sandbox::User": "root",  # apt's own download user cannot enter root's cache folder.
        "Debug::NoLocking": "true",
    }
    _, proxies = processes.run(["apt-config", "dump", "Acquire::http", "Acquire::https"])
    lines = [f'{name} "{value}";' for name, value in settings.items()]
    lines += [line for line in proxies.splitlines() if line.startswith("Acquire::")]
    (state / "apt.conf").write_text("\n".join(lines) + "\n")
    return {**os.environ, "APT_CONFIG": str(state / "apt.conf"), "LC_ALL": "C"}
