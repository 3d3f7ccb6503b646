"""Programs other than servers: locked packages from conda-forge, or whatever is on the PATH."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from remeasure.book_paths import find_book
from remeasure.errors import Unavailable
from remeasure.programs import cache, conda


@dataclass(frozen=True)
class Tool:
    name: str
    folder: Path  # Its program is in `bin`, or for one from the PATH, in the folder itself.
    version: str | None = None
    sha256: str | None = None


used: dict[str, Tool] = {}  # By this run, for its record.


def from_package(name: str, package: str) -> Tool:
    lock = find_book() / "env/locks" / f"{package}.txt"
    if not lock.is_file():
        raise Unavailable(f"{name} has no lock. Run `python env/lock.py`.")
    conda.require_platform()
    pins = conda.read_lock(lock)
    own = next(pin for pin in pins if pin.name == package)
    entry = f"{package}-{own.version}-{cache.digest(pins)}"
    folder = cache.entry("packages", entry, lambda draft: conda.install(name, pins, draft))
    return used.setdefault(name, Tool(name, folder, own.version, own.sha256))


def from_path(name: str) -> Tool:
    found = shutil.which(name)
    if found is None:
        raise Unavailable(f"{name} has no package, and is not on the PATH. Install it, and run again.")
    return used.setdefault(name, Tool(name, Path(found).parent))
