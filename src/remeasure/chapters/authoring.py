"""Make a book that can be edited, and a chapter in it that already runs."""

import re
import shutil
from pathlib import Path

from remeasure.book_paths import installed_book
from remeasure.errors import BadInput

_PARTS = ("book", "data", "env", "notebooks", "_config.yml", "_toc.yml")
_CLUTTER = {"__pycache__", ".ipynb_checkpoints"}
_IGNORED = "/_build/\n/runs/\n.ipynb_checkpoints/\n"


def copy_book(folder: Path) -> None:
    book = installed_book()
    sources = [path for part in _PARTS for path in (book / part, *sorted((book / part).rglob("*"))) if path.is_file()]
    try:
        if folder.exists() and any(entry.name not in (".git", ".venv", "venv") for entry in folder.iterdir()):
            raise BadInput(f"{folder} is not empty. Name a new or empty folder.")
        for source in sources:
            if not _CLUTTER.intersection(source.relative_to(book).parts):
                target = folder / source.relative_to(book)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)  # Without its mode, as an installed book may be read-only.
        (folder / ".gitignore").write_text(_IGNORED)
    except OSError as error:
        raise BadInput(f"Cannot make a book in {folder}: {error.strerror}.") from error


def add_chapter(book: Path, name: str) -> list[Path]:
    """Returns its script and its claims."""
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or len(name) > 50:
        example = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:50].strip("-") or "my-chapter"
        raise BadInput(f"A chapter's name has up to 50 small letters, digits and dashes, as in {example}.")
    script, claims = book / f"notebooks/{name}.py", book / f"data/published/{name}.toml"
    for taken in (script, script.with_suffix(".ipynb"), claims):
        if taken.exists():
            raise BadInput(f"{taken.relative_to(book)} exists already. Choose another name.")
    contents = book / "_toc.yml"
    try:
        listed = _with_chapter(contents.read_text(encoding="utf-8"), name)
        for target in (script, claims):
            starter = Path(__file__).with_name(f"starter{target.suffix}.txt")
            target.write_text(starter.read_text(encoding="utf-8").replace("CHAPTER", name), encoding="utf-8")
        contents.write_text(listed, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot add the chapter: {error.filename}: {error.strerror}.") from error
    return [script, claims]


def _with_chapter(contents: str, name: str) -> str:
    """After the first run of chapters. It is edited as text, to keep its comments."""
    if re.search(rf"file: *notebooks/{name}\s*$", contents, re.M):
        return contents
    contents = contents.rstrip("\n") + "\n"
    found = re.search(r"^( *)- file: *notebooks/.*\n(\1(- file: *notebooks/| ).*\n)*", contents, re.M)
    if found is None:
        raise BadInput("_toc.yml lists no `- file: notebooks/…` to put the chapter after. Restore one.")
    return f"{contents[: found.end()]}{found[1]}- file: notebooks/{name}\n{contents[found.end() :]}"
