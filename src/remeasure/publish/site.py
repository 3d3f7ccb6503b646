"""Build the site with jupyter-book, from a staged copy, and put it in place whole."""

import contextlib
import filecmp
import os
import re
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat

from remeasure import progress
from remeasure.book_paths import find_book
from remeasure.chapters import chapter as chapters
from remeasure.errors import BadInput, RunFailed
from remeasure.programs import locks, processes
from remeasure.publish import downloads, editions, pages
from remeasure.publish.editions import Edition
from remeasure.regression import baselines
from remeasure.servers import scratch

_MARK = ".remeasure-book"  # Only a folder with this file in it is ever replaced.


@contextlib.contextmanager
def workshop() -> Iterator[Path]:
    """A folder for a series of builds, in which each renders only the pages that have changed."""
    folder = scratch.current().new_folders()[0]
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def build(out: Path, runs: Path | None, shop: Path, *, strict: bool = False, baseline: Path | None = None) -> list[str]:
    """Returns what the user should know about the runs that were used."""
    out = out.resolve()
    if out.exists() and any(out.iterdir()) and (not (out / _MARK).exists() or (out / ".git").exists()):
        raise BadInput(f"{out} holds other files, and building would replace them. Name a new or empty folder.")
    remarks: list[str] = []
    chosen = [editions.choose(chapter, runs, remarks.append) for chapter in chapters.load_all()]
    faults = [f"{edition.chapter.name}: {edition.fault}" for edition in chosen if edition.fault]
    if strict and faults:
        raise RunFailed("\n".join([*faults, "`remeasure run CHAPTER --reference` makes a new reference run."]))
    with locks.machine_lock():
        progress.report("Reading the history")
        expected = baseline or baselines.default_folder()
        chosen = [editions.with_history(edition, runs, expected, remarks.append) for edition in chosen]
        progress.report("Building the pages")
        try:
            _stage(shop / "next", chosen)
            _update(shop / "stage", shop / "next")
            _put_in_place(_render(shop / "stage"), out)
        except BaseException:
            _empty(shop)  # Sphinx does not repeat its warnings on a page that it has read.
            raise
    return [*dict.fromkeys(remarks), *faults]


def _stage(stage: Path, chosen: Sequence[Edition]) -> None:
    book = find_book()
    # Files are copied without their modes, as an installed book may be read-only.
    for source in (book / "_config.yml", book / "_toc.yml", *(book / "book").rglob("*")):
        if source.is_file() and ".ipynb_checkpoints" not in source.parts:
            target = stage / source.relative_to(book if source.parent == book else book / "book")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    # The cover and the manual move to the site's root, so that it opens at index.html.
    contents = stage / "_toc.yml"
    contents.write_text(re.sub(r"(?<=: )book/", "", contents.read_text(encoding="utf-8")), encoding="utf-8")
    for name in ("outdated", "scoreboard", "status", "changes", "controls"):
        (stage / f"{name}.html").write_text(pages.overview(name, chosen), encoding="utf-8")
    (stage / "notebooks").mkdir()
    for edition in chosen:
        nbformat.write(pages.chapter_page(edition), stage / "notebooks" / f"{edition.chapter.name}.ipynb")
    downloads.write(chosen, stage / "_static/records")


def _update(stage: Path, fresh: Path) -> None:
    """Sphinx goes by a file's time, so those that are the same stay as they are."""
    for source in [path for path in fresh.rglob("*") if path.is_file()]:
        target = stage / source.relative_to(fresh)
        if not (target.exists() and filecmp.cmp(source, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    shutil.rmtree(fresh)


def _empty(shop: Path) -> None:
    for folder in shop.iterdir():
        shutil.rmtree(folder, ignore_errors=True)


def _render(stage: Path) -> Path:
    jupyter_book = [sys.executable, "-P", "-c", "from jupyter_book.cli.main import main; main()"]
    status, output = processes.run(
        [*jupyter_book, "build", "--warningiserror", "--nitpick", "--keep-going", "--quiet", stage],
        env={**os.environ, "NO_COLOR": "1"},
    )
    site = stage / "_build/html"
    if status != 0 or not (site / "index.html").exists():
        lines = re.sub(r"\x1b\[[\d;]*m", "", output).replace(f"{stage}/", "").splitlines()
        faults = [line for line in lines if re.search("WARNING|ERROR|CRITICAL", line)] or lines[-15:]
        raise RunFailed("\n".join(["jupyter-book could not build the book:", *faults]))
    for page in site.rglob("*.html"):
        # jupyter-book adds Thebe's loader to every page, and it names other hosts.
        text = page.read_text(encoding="utf-8")
        page.write_text(
            re.sub(r"<script[^>]*>[^<]*THEBE[^<]*</script>|<script[^>]*thebe[^>]*></script>", "", text),
            "utf-8",
        )
    (site / _MARK).touch()
    (site / ".nojekyll").touch()
    return site


def _put_in_place(site: Path, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    new = out.with_name(f".{out.name}-{secrets.token_hex(4)}")
    old = new.with_name(f"{new.name}-old")
    held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})  # Ctrl-C leaves a whole book.
    try:
        shutil.copytree(site, new)
        if out.exists():
            out.rename(old)
        new.rename(out)
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        signal.pthread_sigmask(signal.SIG_SETMASK, held)
