"""The user's cache. An entry is either whole or absent, whatever happens to the process that makes it."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import platformdirs

from remeasure.errors import RunFailed
from remeasure.programs import locks


def folder(part: str = "") -> Path:
    # Always a folder of our own, since things in it get deleted and the user may name one that is in use.
    path = Path(os.environ.get("REMEASURE_CACHE") or platformdirs.user_cache_dir()).absolute() / "remeasure" / part
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RunFailed(
            f"Cannot make the cache folder {path}: {error.strerror}. Set REMEASURE_CACHE to a writable folder."
        ) from error
    return path


def digest(*parts: object) -> str:
    """A short name for whatever an entry was made from."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def lock(name: str) -> AbstractContextManager[None]:
    return locks.locked(folder("locks") / name, f"Waiting for another run to finish with {name}")


def entry(part: str, name: str, make: Callable[[Path], None]) -> Path:
    """The entry's folder. If it is absent, `make` fills an empty one, which is then moved into place."""
    path = folder(part) / name
    if not path.exists():
        with locks.machine_lock(), lock(f"{part}-{name}"):
            if not path.exists():
                draft = path.with_name(f"{name}.draft")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(exist_ok=True)
                try:
                    make(draft)
                    draft.rename(path)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    return path


def entries(part: str) -> Iterator[Path]:
    return (path for path in sorted(folder(part).iterdir()) if path.is_dir())


def evict(path: Path) -> None:
    """Remove an entry or an abandoned draft. Renaming first means that no half of an entry is ever used."""
    name = path.name.removesuffix(".draft")
    draft = path.with_name(f"{name}.draft")
    with lock(f"{path.parent.name}-{name}"):
        shutil.rmtree(draft, ignore_errors=True)
        if path.exists():
            path.rename(draft)
            shutil.rmtree(draft)


def size(path: Path) -> int:
    """Bytes on disk below a folder."""
    total = 0
    for parent, _, files in os.walk(path):
        for name in files:
            try:
                total += Path(parent, name).lstat().st_blocks * 512
            except FileNotFoundError:
                continue
    return total
