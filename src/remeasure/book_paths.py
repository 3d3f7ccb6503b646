"""Find the book's folders."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def _nearest(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / "data/published").is_dir()), None)


def editable_book() -> Path | None:
    """The book that the user is working in, if any."""
    return _nearest(Path.cwd())


def installed_book() -> Path:
    return _nearest(_PACKAGE / "_book") or _PACKAGE / "_book"


def find_book() -> Path:
    """The nearest parent folder with `data/published/`, else the copy that was installed with the library."""
    return editable_book() or installed_book()


def find_env(name: str) -> Path:
    """A file in the book's `env/`, or for a book that an earlier release made, in the installed copy's."""
    own = find_book() / "env" / name
    return own if own.exists() else installed_book() / "env" / name
